/* What a pprof file calls a query's metrics. Files merge only if these agree, and servers know a
 * kind of profile by them. */
#pragma once

#include "query/aggregate/samples.h"

struct pprof_type {
    const char *name, *unit;
    int64_t scale; /* from the metric's unit */
};

struct pprof_types {
    size_t count;
    struct metric metrics[SAMPLE_MAX_VALUES];
    struct pprof_type types[SAMPLE_MAX_VALUES];
    size_t shown; /* the query's own metric */
    struct pprof_type period_type;
    int64_t period;
    bool has_duration; /* its values are a sum over time, and not a state */
    char *own_name;
};

struct pprof_types pprof_types_of(const struct query *query);
void pprof_types_free(struct pprof_types *types);

/* Whether the metric is written as one of the standard four of the heap. */
bool pprof_is_heap_metric(const char *name);
