/* What scans have made of the memory that was left: at exit, or in a snapshot. */
#pragma once

#include "query/select/query.h"

/* Of the query's selection. All but `unscanned` are 0 unless `is_known`. */
struct scan_totals {
    bool is_known;
    int64_t lost, reachable;
    int64_t lost_direct; /* the heads among `lost` */
    int64_t unscanned;   /* left by processes that were not scanned */
};

struct scan_totals scan_totals_of(const struct query *query);

/* By row, the part of "lost" or "lost_by_head" that is not in heads. NULL for any other metric. The
 * caller frees the result. */
int64_t *indirect_part_of(const struct query *query, const struct metric *metric);
