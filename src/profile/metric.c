#include "profile/metric.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>

const char *const unit_names[] = {
    [PROFILE_UNIT_COUNT] = "count",
    [PROFILE_UNIT_BYTES] = "bytes",
    [PROFILE_UNIT_BYTE_MILLISECONDS] = "byte-milliseconds",
    [PROFILE_UNIT_MICROSECONDS] = "microseconds",
};

#define METRIC(id, name, ...) const char METRIC_##id[] = name;
#include "profile/metric_rows.h"
#undef METRIC

const struct metric_info metric_table[METRIC_IDS] = {
    {METRIC_ID_FOREIGN, .gap = GAP_OTHER_METRICS},
    {METRIC_ID_LIVE_BLOCKS, METRIC_LIVE_BLOCKS, .gap = GAP_OTHER_METRICS},
#define METRIC(id, name, ...) {METRIC_ID_##id, METRIC_##id, __VA_ARGS__},
#include "profile/metric_rows.h"
#undef METRIC
};

const char *const metric_names[] = {
#define METRIC(id, ...) METRIC_##id,
#include "profile/metric_rows.h"
#undef METRIC
    NULL};

const struct metric_info *metric_named(const char *name)
{
    for (enum metric_id id = METRIC_ID_FOREIGN + 1; id < METRIC_IDS; id++)
        if (strcmp(metric_table[id].name, name) == 0)
            return &metric_table[id];
    return &metric_table[METRIC_ID_FOREIGN];
}

struct listing metric_list(bool (*is_wanted)(const struct metric_info *metric))
{
    struct listing list = {0};
    const char *last = "";
    for (const char *const *name = metric_names; *name; name++) {
        if (is_wanted(metric_named(*name))) {
            listing_add(&list, last);
            last = *name;
        }
    }
    snprintf(list.text + list.length, sizeof list.text - list.length, " and %s", last);
    return list;
}

char *column_name(const char *prefix, const char *pool, const char *metric)
{
    return pool ? xasprintf("%s" POOL_PREFIX "%s:%s", prefix, pool, metric)
                : xasprintf("%s%s", prefix, metric);
}

const char *column_base_name(const char *name)
{
    bool has_prefix = column_is_per_process(name) || text_starts_with(name, POOL_PREFIX) ||
                      text_starts_with(name, VARIANCE_PREFIX) ||
                      text_starts_with(name, INTERVAL_PREFIX) ||
                      text_starts_with(name, MOMENT_PREFIX);
    return has_prefix ? strrchr(name, ':') + 1 : name;
}

const struct metric_info *column_metric(const char *name)
{
    return metric_named(column_base_name(name));
}

bool column_is_per_process(const char *name)
{
    return text_starts_with(name, PER_PROCESS_PREFIX);
}
