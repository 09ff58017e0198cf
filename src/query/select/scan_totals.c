#include "query/select/scan_totals.h"

#include "base/memory.h"

#include <sys/param.h>

struct scan_totals scan_totals_of(const struct query *query)
{
    struct scan_totals totals = {0};
    if (query->options.pool || !query_knows(query, METRIC_LEAKED))
        return totals;
    totals.is_known = query_knows(query, METRIC_LOST);
    if (totals.is_known) {
        totals.lost = query_total(query, METRIC_LOST);
        totals.reachable = query_total(query, METRIC_REACHABLE);
        totals.lost_direct = MIN(query_total(query, METRIC_LOST_DIRECT), totals.lost);
    }
    /* "live" takes in "leaked" only once the run has ended. Each total fits in 63 bits. */
    uint64_t left = (uint64_t)query_total(query, METRIC_LEAKED);
    uint64_t live = (uint64_t)query_total(query, METRIC_LIVE);
    left = query->profile->ending == PROFILE_ENDING_RUNNING ? left + live : MAX(left, live);
    uint64_t scanned = (uint64_t)totals.lost + (uint64_t)totals.reachable;
    totals.unscanned = (int64_t)MIN(left - MIN(scanned, left), INT64_MAX);
    return totals;
}

int64_t *indirect_part_of(const struct query *query, const struct metric *metric)
{
    const struct profile_column *direct = query_column(query, METRIC_LOST_DIRECT);
    if (!direct || (metric->id != METRIC_ID_LOST && metric->id != METRIC_ID_LOST_BY_HEAD))
        return NULL;
    int64_t *values = xcalloc(query->profile->rows.count, sizeof *values);
    for (size_t row = 0; row < query->profile->rows.count; row++)
        values[row] = MAX(metric->values[row] - direct->values[row], 0);
    return values;
}
