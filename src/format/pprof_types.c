#include "format/pprof_types.h"

#include "base/memory.h"
#include "query/totals/cpu.h"
#include "query/totals/heap_metrics.h"

#include <ctype.h>
#include <string.h>

static struct pprof_type type_of(const char *name, const struct metric *metric)
{
    switch (metric->unit) {
    case PROFILE_UNIT_BYTES:
        return (struct pprof_type){name, "bytes", 1};
    case PROFILE_UNIT_BYTE_MILLISECONDS:
        return (struct pprof_type){name, "byte_milliseconds", 1};
    case PROFILE_UNIT_MICROSECONDS:
        return metric->total <= INT64_MAX / 1000 ? (struct pprof_type){name, "nanoseconds", 1000}
                                                 : (struct pprof_type){name, "microseconds", 1};
    default:
        return (struct pprof_type){name, "count", 1};
    }
}

static struct pprof_types cpu_types(const struct query *query)
{
    struct metric time = query_metric(query, METRIC_CPU);
    return (struct pprof_types){
        .count = 2,
        .metrics = {query_metric(query, METRIC_SAMPLES), time},
        .types = {{"samples", "count", 1}, type_of("cpu", &time)},
        .period_type = {"cpu", "nanoseconds", 1},
        .period = (int64_t)cpu_period_ns(query),
        .has_duration = true,
    };
}

static struct pprof_types heap_types(const struct query *query)
{
    struct pprof_types types = {
        .count = HEAP_METRIC_COUNT,
        .types = {[HEAP_ALLOCS] = {"alloc_objects", "count", 1},
                  [HEAP_BYTES] = {"alloc_space", "bytes", 1},
                  [HEAP_LIVE_BLOCKS] = {"inuse_objects", "count", 1},
                  [HEAP_LIVE_BYTES] = {"inuse_space", "bytes", 1}},
        .period_type = {"space", "bytes", 1},
        .period = query->profile->sample_bytes ? (int64_t)query->profile->sample_bytes : 1,
        .has_duration = query->profile->interval_of, /* its allocations are not totals */
    };
    struct heap_metrics heap = heap_metrics_of(query);
    memcpy(types.metrics, heap.items, sizeof heap.items);
    return types;
}

/* Servers make a series' name of the type, and allow only a word. */
static struct pprof_types own_type(const struct query *query)
{
    enum { MAX_LENGTH = 200 };
    char *name = xasprintf("%.*s", MAX_LENGTH, query->metric.name);
    for (char *at = name; *at; at++)
        if (!isascii(*at) || !isalnum(*at))
            *at = '_';
    struct pprof_type type = type_of(name, &query->metric);
    return (struct pprof_types){
        .count = 1,
        .metrics = {query_metric(query, query->metric.name)},
        .types = {type},
        .period_type = type,
        .period = 1,
        .has_duration = query->metric.unit != PROFILE_UNIT_BYTES,
        .own_name = name,
    };
}

bool pprof_is_heap_metric(const char *name)
{
    enum metric_id id = metric_named(name)->id;
    return id == METRIC_ID_ALLOCS || id == METRIC_ID_BYTES || id == METRIC_ID_LIVE ||
           id == METRIC_ID_LIVE_BLOCKS;
}

struct pprof_types pprof_types_of(const struct query *query)
{
    const char *name = query->metric.name;
    bool is_cpu = query->metric.id == METRIC_ID_CPU ||
                  (query->metric.id == METRIC_ID_SAMPLES && recorded_cpu(query->profile));
    struct pprof_types types = is_cpu                       ? cpu_types(query)
                               : pprof_is_heap_metric(name) ? heap_types(query)
                                                            : own_type(query);
    for (size_t i = 0; i < types.count; i++)
        if (types.metrics[i].name && strcmp(types.metrics[i].name, name) == 0)
            types.shown = i;
    return types;
}

void pprof_types_free(struct pprof_types *types)
{
    for (size_t i = 0; i < types->count; i++)
        metric_free(&types->metrics[i]);
    free(types->own_name);
}
