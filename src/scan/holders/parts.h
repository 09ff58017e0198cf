/* What the steps of a search for holders share. */
#pragma once

#include "scan/holders/search.h"

/* How good a claim an edge has to its block, the best first. Only a block's best edges hold it. */
enum rank {
    RANK_OWNER,       /* a smart pointer or a container */
    RANK_LOCAL_OWNER, /* a local that owns it alone, unless the value has moved on */
    RANK_POINTER,
    RANK_LOCAL,
    RANK_INTERIOR, /* a pointer into the block */
    RANK_WORD,     /* of no known type */
    RANK_ODD_WORD, /* few blocks from its stack have one like it */
    RANK_BORROWED,
    RANK_WEAK_WORD,
    RANK_INTERIOR_WORD,
    RANK_ODD_INTERIOR_WORD,
    RANK_WEAK_INTERIOR_WORD,
    RANK_STALE, /* where the type has no pointer, or a container no element */
    RANK_NONE,  /* from a lost block to one that is not */
};

enum { LABEL_BITS = 19, MAX_LABELS = 1 << LABEL_BITS };

/* Label 0 adds nothing to a path. The other takes the roots that no label is left for. */
enum { LABEL_NONE, LABEL_OTHER_ROOTS };

struct edge_mark {
    uint32_t label : LABEL_BITS;
    uint32_t rank : 4;
    uint32_t is_exclusive : 1; /* it holds the block only if it is the first to reach it */
    uint32_t is_unused : 1;    /* it lies in a container's spare room */
    uint32_t is_chosen : 1;
};

struct root_edge {
    uint32_t target;
    struct edge_mark mark;
};

/* What a block is taken for. Shape 0 is unknown. */
struct shape {
    struct type *type; /* not after search_follow */
    uint64_t offset;   /* of that type in the block */
    string_id name;
    bool is_part;    /* the type is that of only a part, so the name is not the block's */
    bool is_dynamic; /* it is known by a vtable */
    bool has_pointers, is_storage;
};

/* The length of one container. */
struct element_count {
    string_id container, element;
    uint64_t count;
};

struct holder_search {
    struct search_inputs inputs;
    struct heap_graph *graph;
    struct string_table strings;
    VEC(struct profile_holder) labels; /* `parent` is a label, so each stands for a path */
    VEC(struct shape) shapes;
    uint32_t *block_shapes;
    struct edge_mark *marks; /* for the edges of blocks */
    VEC(struct root_edge) root_edges;

    VEC(struct element_count) counts;
    struct map counts_by_block; /* a container's first block → 1 + the index */
    struct map containers_seen; /* by name, how many were counted; more than MAX_COUNTED: not all */

    /* Until search_follow ends. */
    struct map labels_by_hash, labels_by_member, labels_by_offset;
    struct map shapes_by_key;
    struct page_cache *pages;
    struct slots *slots;
    struct typing *typing;
    struct old_heap *old_heap; /* NULL if every block is known */
    struct map taken_words;    /* the addresses of those that a variable has */
    uint64_t last_root_offset; /* of the latest word in a symbol */
};

enum { MAX_COUNTED = 50000 };

static inline uint32_t block_stack(const struct holder_search *search, uint32_t block)
{
    return search->inputs.site_stacks[search->graph->blocks[block].site];
}

/* For maps whose keys have several parts. Among a million keys, two are equal by chance in one
 * search of 30 million. */
static inline uint64_t hash_parts(uint64_t first, uint64_t second)
{
    return hash_mix(hash_mix(first ^ 0x2545f4914f6cdd1du) + second);
}

/* labels.c. Each gives `parent` when no label is left. */

uint32_t label_add(struct holder_search *search, struct profile_holder label);
uint32_t label_of_member(struct holder_search *search, uint32_t parent,
                         const struct member *member);

/* For a word of no type. With NO_OFFSET, its blocks go by their types alone. */
uint32_t label_of_offset(struct holder_search *search, uint32_t parent, uint64_t offset);
#define NO_OFFSET UINT64_MAX

/* Tells the last steps of two paths apart. */
uint64_t label_step_hash(const struct profile_holder *label);

/* objects.c */

/* A variable or a block. */
struct object {
    const struct piece *pieces;
    size_t piece_count;
};

/* An unsigned number of up to 8 bytes. False if its place is unknown. */
bool object_read(struct holder_search *search, struct object object, uint64_t offset, size_t size,
                 uint64_t *value);

struct page_cache *page_cache_new(void);

/* slots.c */

enum slot_kind { SLOT_STALE, SLOT_WORD, SLOT_POINTER };

/* What a type says about one of an object's words. */
struct slot {
    enum slot_kind kind;
    enum ownership ownership;
    uint32_t label;
    struct type *pointer;      /* NULL where the members of a union disagree */
    const struct type *header; /* the container whose main pointer it is, or NULL */
};

struct slots *slots_new(void);
void slots_free(struct slots *slots);

/* The label goes on from `label`. `offset` must be within the type, unless that is open. */
struct slot slot_find(struct holder_search *search, struct type *type, struct object object,
                      uint64_t offset, uint32_t label);

/* A word that points to a block. */
struct reference {
    struct object object;
    uint64_t offset;
    uint32_t target;
    bool is_interior, is_local;
    const struct type *source; /* the type of the block that has the word, or NULL */
};

/* storage.c */

/* Whether the block can be the storage that a container's pointer says, and where that starts. */
bool storage_fits(struct holder_search *search, const struct reference *reference,
                  const struct slot *slot, const struct type *storage, uint64_t *offset);

/* Counts the container's elements, and marks the edges in its spare room. */
void storage_measure(struct holder_search *search, const struct reference *reference,
                     const struct slot *slot, const struct type *storage);

/* Where the elements are, if the header alone tells. `start` begins as the value of its pointer. */
bool storage_find_used(struct holder_search *search, const struct reference *reference,
                       const struct slot *slot, const struct type *storage, uint64_t *start,
                       uint64_t *size);

/* old_heap.c */

struct old_heap *old_heap_new(const struct heap_graph *graph);
void old_heap_free(struct old_heap *heap);

/* shapes.c */

/* Fills in what follows from its type, and gives its number. */
uint32_t shape_add(struct holder_search *search, struct shape shape);

/* What a reference says about its block. */
struct claim {
    uint32_t shape;  /* may be 0 */
    bool is_exact;   /* the type explains the block's size */
    bool is_whole;   /* it counts as a pointer to the block, and not into it */
    bool is_refuted; /* the block cannot have that type */
};

struct claim shape_claim(struct holder_search *search, const struct reference *reference,
                         const struct slot *slot);

/* Gives each block that starts with a vtable its shape. */
void shapes_find_dynamic(struct holder_search *search);

/* Whether the first edges of a block are where the shape has pointers, or may have. */
bool shape_fits_edges(struct holder_search *search, uint32_t block, struct type *type,
                      uint64_t offset);

/* typing.c */

struct typing *typing_new(struct holder_search *search);
void typing_free(struct typing *typing);

/* Ranks a reference, and queues its block if that learns something by it. */
struct edge_mark typing_follow(struct holder_search *search, const struct reference *reference,
                               struct slot slot);

/* Follows all that is queued. */
void typing_run(struct holder_search *search);

/* For later searches, when the blocks of a stack may all be lost. */
void typing_remember(struct holder_search *search);

bool typing_has_reached(const struct holder_search *search, uint32_t block);

/* odd_words.c */

void words_demote_odd(struct holder_search *search);

/* choice.c */

/* Leaves only the edges that hold their blocks, with each one's label in its place's `word`.
 * Returns for each block how many do, up to 2, for the caller to free. */
uint8_t *edges_choose(struct holder_search *search);
