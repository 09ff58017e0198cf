/* Sums of the profile's histograms over some of its rows. */
#pragma once

#include "query/select/query.h"

struct histogram {
    const char *name;
    const uint64_t *limits; /* the highest value of each bin but the last */
    int64_t *counts;
    size_t bin_count;
    int64_t total;
    bool is_estimated; /* from events of which not all had their own time */
};

/* One for each of the profile's, in its order. */
struct histograms {
    struct histogram *items;
    size_t count;
};

/* They are kept for the heap and the whole run; for anything else they are empty. */
static inline bool histograms_apply(const struct query *query)
{
    return query->span.kind == SPAN_RUN && !query->options.pool;
}

struct histograms histograms_empty(const struct profile *profile);
struct histograms histograms_of_selection(const struct query *query);
void histograms_free(struct histograms *histograms);

/* One bin of profile.histograms[kind] as a column. The caller frees it. */
int64_t *histogram_bin_by_row(const struct profile *profile, size_t kind, size_t bin);

static inline void histogram_add(struct histogram *histogram, size_t bin, int64_t count)
{
    histogram->counts[bin] += count;
    histogram->total += count;
}

/* The lowest value that a bin counts. */
static inline uint64_t histogram_bin_start(const struct histogram *histogram, size_t bin)
{
    return bin ? histogram->limits[bin - 1] + 1 : 0;
}
