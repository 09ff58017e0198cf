/* The cost of each source line of some functions, inlined ones included. */
#pragma once

#include "query/aggregate/call_figures.h"

/* In `value`, as everywhere here, a stack counts once however often it recurses. */
struct line_cost {
    uint32_t line;      /* 0: unknown */
    int64_t value;      /* with what the line calls */
    int64_t self;       /* an inlined call is a callee, and so is not part of this */
    const char *callee; /* the costliest, or NULL */
    int64_t callee_value;
    int64_t calls; /* that it makes of counted functions, if the metric is a time */
};

/* One name in one file of one module. Its lines' `self` add up to its own. */
struct annotated_function {
    struct place place;
    int64_t value, self;
    struct call_figure calls;
    VEC(struct line_cost) lines; /* those with a cost, in order */
};

struct annotation {
    VEC(struct annotated_function) functions; /* those with a cost */
};

/* `wanted` is by function of the profile; NULL wants all. Texts in the result are the profile's. */
struct annotation annotation_build(const struct query *query, const struct metric *metric,
                                   const bool *wanted);
void annotation_free(struct annotation *annotation);

/* Puts the costliest first, by `self` or by `value`. */
void annotation_rank(struct annotation *annotation, bool cumulative);

/* Adds a note on why an annotation by the query's metric is empty, and what to try. */
void annotation_explain_empty(struct notes *notes, const struct query *query, const bool *wanted);
