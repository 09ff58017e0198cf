/* A routine is a function as the binary has it: one stretch of code, with all that was inlined into
 * it. In stripped code it gathers the places that are only addresses. */
#pragma once

#include "source/assembly/binary.h"
#include "source/assembly/code_paths.h"

enum routine_state {
    ROUTINE_READABLE,
    ROUTINE_REFUSED,  /* its file is missing, or is not the build that ran */
    ROUTINE_FILELESS, /* the kernel's, generated code and labels */
};

/* Texts are the profile's or last as long as the routines. */
struct routine {
    const char *name, *linkage_name, *module_path;
    uint32_t module;
    enum routine_state state;
    const char *problem;   /* unless it is readable */
    struct binary *binary; /* if it is */
    struct extent extent;
    bool has_bounds; /* otherwise the extent reaches only from its first location to its last */
    bool is_whole;   /* otherwise only functions that were inlined into it are wanted */
    VEC(uint32_t) locations; /* those that count, by address */
    struct code_cost cost;
};

/* Start with the first three members set. */
struct routines {
    const struct profile *profile;
    struct binary_options options;
    bool wants_idle_places; /* those with a cost only in other metrics count too */

    struct string_table wanted_names, texts;
    struct module_binary *binaries; /* by module */
    VEC(struct routine) all;
};

/* Sets the functions that a pattern matches. "app+0x1a2b" also stands for the places of the routine
 * around that address. */
bool routines_match(struct routines *routines, const char *pattern, bool *wanted,
                    struct error *error);

/* Finds those that have a cost in a wanted function, once. `wanted` is by function, and NULL wants
 * all. `values` are by row. */
void routines_find(struct routines *routines, const bool *wanted, const int64_t *values);

/* Puts the costliest first, by `self` or by `value`. */
void routines_rank(struct routines *routines, bool cumulative);

/* For one that is not readable. All of a module's share a note. */
void routine_note_problem(const struct routine *routine, struct notes *notes);

void routines_free(struct routines *routines);
