/* Holds a profile to budgets. */
#pragma once

#include "query/advice/suppressions.h"
#include "query/diff/diff.h"

enum budget_kind { BUDGET_MAX, BUDGET_GROWTH, BUDGET_GROWTH_SHARE };

struct budget {
    const char *metric;
    enum budget_kind kind;
    int64_t amount; /* in the metric's unit */
    double share;   /* of the base's value */
};

enum verdict { VERDICT_KEPT, VERDICT_UNPROVEN, VERDICT_BROKEN };

/* A line and stack that answer for a cost, or for its growth. */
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

/* Memory at the end that counts against no budget. */
struct excused {
    const char *kind; /* of the runtime's blocks; NULL for a suppression */
    int64_t bytes;
    size_t stacks;
};

struct budget_result {
    struct budget budget;
    enum verdict verdict;
    bool measured; /* false if a profile lacks the metric */
    enum profile_unit unit;
    struct change value; /* without what is excused; `old` is the base's */
    int64_t limit;
    int64_t margin; /* by which the value may be off, either way */
    VEC(struct excused) runtime;
    int64_t runtime_bytes, suppressed_bytes;
    /* For a budget on the heap: the most that one process mapped itself, and that process. */
    int64_t outside_bytes;
    const struct profile_process *outside_process;
    struct notes gap_notes;   /* why the value may be too low */
    struct culprits culprits; /* if it is broken */
};

struct check_options {
    const struct profile *profile, *base; /* the base may be NULL if no budget is of growth */
    struct query_options filters;         /* each budget brings its own metric */
    const struct suppressions *suppressions;
    bool allow_incomplete; /* a budget is kept despite gaps */
    size_t max_culprits;   /* 0: no limit */
};

/* Start with the options set, and the rest zeroed. */
struct check {
    struct check_options options;
    VEC(struct budget_result) results;
    enum verdict verdict;       /* the worst */
    struct excused *suppressed; /* by rule, for the first budget that they apply to; or NULL */
    struct notes notes;
};

/* Fails if the filters do not suit the budget's metric. */
bool check_budget(struct check *check, struct budget budget, struct error *error);
void check_free(struct check *check);

/* With a `max_count` of 0 there is no limit. */
struct culprits culprits_of_cost(const struct query *query, size_t max_count);
struct culprits culprits_of_growth(const struct query *new, const struct diff *by_line,
                                   size_t max_count);
void culprits_free(struct culprits *culprits);
