/* The lines and stacks that answer for a cost, or for its growth. */
#pragma once

#include "query/diff.h"

struct culprit {
    int64_t value;                         /* of its line: the cost, or the growth */
    VEC(struct place) frames;              /* of the line's costliest stack, the innermost first */
    size_t stack_count;                    /* that end in the line */
    const struct profile_process *process; /* one in which that stack has a cost */
};

/* The largest first. With `other_value` they add up to the cost or the growth. */
struct culprits {
    VEC(struct culprit) largest;
    size_t other_count;
    int64_t other_value;
};

/* With a `max_count` of 0 there is no limit. */
struct culprits culprits_of_cost(const struct query *query, size_t max_count);
struct culprits culprits_of_growth(const struct query *new, const struct diff *by_line,
                                   size_t max_count);
void culprits_free(struct culprits *culprits);
