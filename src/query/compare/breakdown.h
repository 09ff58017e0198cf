/* Divides a measured change among places, in the proportions that two profiles give. */
#pragma once

#include "query/diff/diff.h"
#include "query/diff/matching.h"

enum { BREAKDOWN_MAX_ROWS = 12, BREAKDOWN_MAX_LINES = 3 };

struct place_change {
    struct place place;
    struct change change;
};

struct breakdown_row {
    struct place place; /* a function */
    struct change change;
    struct place_change lines[BREAKDOWN_MAX_LINES]; /* those of it that changed most */
    size_t line_count;
};

/* The largest changes first, and noise last. The rows add up to at most the whole. */
struct breakdown {
    VEC(struct breakdown_row) rows;
};

/* Two profiles whose code has been matched. */
struct matched_code {
    struct query queries[SIDES];
    struct matching functions, lines;
};

/* Fails if a profile has no CPU time. Otherwise, free it. It must not move. */
bool matched_code_init(struct matched_code *code, const struct profile *const profiles[SIDES]);
void matched_code_free(struct matched_code *code);

struct charge {
    struct call call; /* stack 0: it counts in the whole, and for no place */
    double weight;
};

/* One side's proportions. */
struct charges {
    VEC(struct charge) all;
    double total, placed; /* of the weights; of those that have a stack */
    double samples;       /* on which they rest */
};

/* The places' texts are copied into `texts`, so the result outlasts the profiles. */
struct breakdown breakdown_build(struct matched_code *code, const struct charges charges[SIDES],
                                 struct change whole, struct string_table *texts);

/* The part of `whole` that holds these shares of the samples, with the noise of both. */
struct change change_portion(struct change whole, const double shares[SIDES],
                             const double samples[SIDES]);

/* What is left of `total` without the first `count` rows. Its noise is not known. */
static inline struct change breakdown_rest(const struct breakdown *breakdown, size_t count,
                                           struct change total)
{
    struct change rest = {total.old, total.new, 0};
    for (size_t i = 0; i < count; i++) {
        rest.old -= breakdown->rows.items[i].change.old;
        rest.new -= breakdown->rows.items[i].change.new;
    }
    return rest;
}
