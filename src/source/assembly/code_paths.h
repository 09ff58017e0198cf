/* The stacks of a profile as a tree of chosen locations, with all others left out. Nothing is
 * folded: an instruction's own cost is what was measured at it. */
#pragma once

#include "query/aggregate/paths.h"

/* A place of that tree. */
struct code_step {
    uint32_t location;
    const char *callee; /* the profile's text: a function, or the file of a nameless one. NULL where
                           a stack ends */
    bool is_callee_named;
};

struct code_paths {
    struct paths paths;
    VEC(struct code_step) steps;
};

/* By location, PROFILE_NONE: all are left out. The caller frees it, and the next. */
uint32_t *code_groups_new(const struct profile *profile);

/* By stack, whether a row with a value has it or continues it. With NULL every row counts. */
bool *stacks_with_values(const struct profile *profile, const int64_t *values);

/* `groups` is by location. Unless `values` is NULL, rows whose value is 0 are left out. */
struct code_paths code_paths_build(const struct profile *profile, const uint32_t *groups,
                                   const int64_t *values);
void code_paths_free(struct code_paths *code);

/* A stack counts once in `value`, however often it recurses. */
struct code_cost {
    int64_t value, self;
};

/* By group, for `values` by row. The caller frees the result. */
struct code_cost *code_paths_sum(const struct code_paths *code, const uint32_t *groups,
                                 size_t group_count, const int64_t *values);
