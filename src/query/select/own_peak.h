/* The peak of a selection itself, which need not be at the peak of the whole heap. A profile has
 * each row's bytes only at stored instants. But it also knows how high the whole heap rose between
 * them, and how much each row allocated meanwhile. That bounds the peak, and often fixes it. */
#pragma once

#include "query/select/query.h"

struct own_peak {
    int64_t least, most; /* both 0 where nothing is known, as without a timeline */
    /* By row, at the highest instant for which that is known; NULL if the metric's own is as high.
     * The caller frees them. */
    int64_t *values;
    int64_t total;
    uint64_t time_ns;
};

/* `metric` has the selection's share of the whole's peak. Any but "peak" gives nothing. */
struct own_peak own_peak_find(const struct query *query, const struct metric *metric);

/* Raises each process's figure to the most that its selected rows held at a stored instant. */
void own_peak_raise_processes(const struct query *query, int64_t *peaks);
