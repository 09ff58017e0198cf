#include "query/aggregate/histograms.h"

#include "base/memory.h"

struct histograms histograms_empty(const struct profile *profile)
{
    struct histograms histograms = {xcalloc(profile->histograms.count, sizeof(struct histogram)),
                                    0};
    VEC_EACH (stored, profile->histograms) {
        histograms.items[histograms.count++] = (struct histogram){
            .name = profile_text(profile, stored->name),
            .limits = stored->limits.items,
            .counts = xcalloc(stored->limits.count + 1, sizeof(int64_t)),
            .bin_count = stored->limits.count + 1,
            .is_estimated = profile->spacetime_margin &&
                            strcmp(profile_text(profile, stored->name), HISTOGRAM_LIFETIMES) == 0,
        };
    }
    return histograms;
}

struct histograms histograms_of_selection(const struct query *query)
{
    struct histograms histograms = histograms_empty(query->profile);
    for (size_t kind = 0; histograms_apply(query) && kind < histograms.count; kind++)
        VEC_EACH (cell, query->profile->histograms.items[kind].cells)
            if (query->row_selected[cell->row])
                histogram_add(&histograms.items[kind], cell->bin, (int64_t)cell->count);
    return histograms;
}

void histograms_free(struct histograms *histograms)
{
    for (size_t kind = 0; kind < histograms->count; kind++)
        free(histograms->items[kind].counts);
    free(histograms->items);
}

int64_t *histogram_bin_by_row(const struct profile *profile, size_t kind, size_t bin)
{
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    if (kind >= profile->histograms.count)
        return values;
    VEC_EACH (cell, profile->histograms.items[kind].cells)
        if (cell->bin == bin)
            values[cell->row] += (int64_t)cell->count;
    return values;
}
