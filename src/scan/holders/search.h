/* A heap's graph → the tree of its holders.
 *
 * While the program is held, the caller adds the roots, and search_follow gives types to the blocks
 * and a rank and a label to each edge. search_finish then needs neither the program nor its types.
 * It keeps the best edges into each block, takes dominators, and sums the blocks by their paths of
 * labels. */
#pragma once

#include "profile/holders.h"
#include "scan/graph.h"
#include "symbol/variables/variable.h"

struct holder_search;

struct search_inputs {
    struct heap_graph *graph;
    const uint32_t *site_stacks; /* by a block's site */
    size_t site_count;
    struct type_store *types;
    struct map *stack_types; /* what searches with these types tell later ones; it starts empty */
    /* The type that a C++ or Rust vtable stands for, or NULL. It is asked of any word. */
    struct type *(*find_class)(void *context, uint64_t vtable, bool is_rust);
    void *context;
};

struct holder_search *search_new(const struct search_inputs *inputs);

/* Reads the program's memory through the search's cache. As struct scan_memory. */
bool search_read(void *search, uint64_t address, void *bytes, size_t size);

/* A label names a holder. These give those of roots. NULL stands for an empty text. */
uint32_t search_label_variable(struct holder_search *search, enum holder_kind kind,
                               const struct variable *variable);
uint32_t search_label_area(struct holder_search *search, enum holder_kind kind, const char *name,
                           const char *function, const char *module);

/* One of the graph's edges from static data. It is at `offset` in a variable, or else in a module.
 */
void search_add_static(struct holder_search *search, uint32_t label,
                       const struct variable *variable, uint64_t offset, uint32_t edge);

enum variable_use {
    USE_THREAD_LOCAL,
    USE_LOCAL,       /* of several locals with a pointer to one block, the first holds it */
    USE_LOCAL_OWNER, /* only its pointers that own their blocks */
};

/* All the pointers in a variable. A word of memory counts for the first variable that has it. */
void search_add_variable(struct holder_search *search, enum variable_use use,
                         const struct variable *variable);

/* A word of which nothing is known. A weak one is likely to be stale, as those on a stack are: it
 * holds a block only if nothing else does, and no earlier weak word. */
void search_add_word(struct holder_search *search, uint32_t label, uint32_t block, bool is_interior,
                     bool is_weak);

/* Whether it points to a block, or to where those from before the recording are. */
bool search_leads_to_heap(const struct holder_search *search, uint64_t word);

/* Adds the blocks that a variable holds by way of those from before the recording, if any. */
void search_follow_old_heap(struct holder_search *search, enum holder_kind kind,
                            const struct variable *variable);

/* After the roots. */
void search_follow(struct holder_search *search);

/* Fills an empty forest. It frees the graph's index, overwrites its edges and reads its blocks. */
void search_finish(struct holder_search *search, struct holder_forest *forest);

void search_free(struct holder_search *search);
