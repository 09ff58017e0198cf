/* The counts of `record --count`, to stand beside a metric of time. They are those of the selected
 * threads in the whole run: a counter knows its direct caller, but no stack and no time. */
#pragma once

#include "query/aggregate/places.h"

enum call_state {
    CALLS_UNKNOWN, /* none was counted, which need not mean that there was none */
    CALLS_EXACT,
    CALLS_PARTIAL, /* others were inlined, or went to a copy that could not be patched */
    CALLS_INLINED,
    CALLS_UNPATCHED,
};

/* By enum call_state, as people and JSON read them. */
extern const char *const call_state_names[];

struct call_figure {
    enum call_state state;
    int64_t calls;
    int64_t cpu_us, samples; /* in those calls, with their callees */
};

/* 0 if it is not known. */
static inline double call_figure_ns(struct call_figure figure)
{
    return figure.calls ? 1000 * (double)figure.cpu_us / (double)figure.calls : 0;
}

struct uncounted_function {
    const char *name;
    enum call_state state;
};

typedef VEC(struct call_figure) call_figure_list;

struct call_figures {
    bool is_metric; /* the view shows the calls themselves already */
    int64_t most;   /* of any one function */
    VEC(struct uncounted_function) uncounted;
    struct places lines; /* that make calls */
    VEC(int64_t) line_calls;

    struct string_table listed; /* the names in the notes, */
    struct map states;          /* and by their ids what those say */
    struct map texts, function_numbers, edge_numbers;
    call_figure_list functions, edges;
};

/* NULL if the profile has no counts, the query is about a part of the run, or the metric is no time
 * or count of calls. The functions below take that too. */
struct call_figures *call_figures_new(const struct query *query, enum metric_id metric);
void call_figures_free(struct call_figures *figures);

/* What the notes say of a function's name: never CALLS_EXACT. */
enum call_state call_figures_state(const struct call_figures *figures, const char *name);

struct call_figure call_figures_of(const struct call_figures *figures,
                                   const struct place *function);

/* The calls of one function that return to another, as stacks show them. So a tail call is one of
 * the function that it returns to. Without a caller, all of them. */
struct call_figure call_figures_between(const struct call_figures *figures,
                                        const struct place *caller, const struct place *callee);
