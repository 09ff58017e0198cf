/* Finds the functions of allocators among a module's symbols. */
#pragma once

#include "patch/allocators/named.h"
#include "patch/module_code.h"

enum family { FAMILY_OWN, FAMILY_JEMALLOC, FAMILY_TCMALLOC, FAMILY_MIMALLOC, FAMILIES };

enum rank {
    RANK_PRIMARY,
    /* An entry point only if it works on the allocator's insides. Otherwise it is the program's,
     * and what it asks of the primary ones counts. */
    RANK_SECONDARY,
    RANK_OPERATOR, /* new or delete: likewise, but all of them or none */
    RANK_INNER,    /* a slow path, which an inlined fast path would call */
    RANK_NAMED,
};

struct found_function {
    struct extent extent;
    const char *symbol; /* in the file's mapping */
    enum rank rank;
    enum entry_kind kind;
    enum family family;
    const struct named_function *named; /* or NULL */
    bool is_clone; /* the compiler made it from that function, perhaps with other arguments */
    bool is_local;
};

typedef VEC(struct extent) extent_list;

struct allocator_symbols {
    VEC(struct found_function) functions; /* aliases too */
    extent_list insides;                  /* functions that their names give to a known family */
    extent_list outsiders;                /* that an allocator may call, but that are not its own */
    uint64_t helpers[HELPERS];
    bool has_family[FAMILIES];
    bool has_malloc;
};

/* With `only_named`, it looks for no others. Most modules have none, which is quickly seen. */
struct allocator_symbols allocator_symbols_find(const struct module_code *code,
                                                const struct named_functions *named,
                                                bool only_named);

void allocator_symbols_free(struct allocator_symbols *symbols);

/* Whether the two are symbols of one function, or of its clones. */
bool is_same_stem(const char *a, const char *b);
