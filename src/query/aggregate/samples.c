#include "query/aggregate/samples.h"

#include "base/order.h"

#include <math.h>

sample_list samples_gather(const struct query *query, const struct metric *metrics,
                           size_t metric_count, bool by_thread)
{
    sample_list samples = {0};
    struct map sites = {0}, numbers = {0};
    for (size_t row = 0; row < query->profile->rows.count; row++) {
        bool has_value = false;
        for (size_t i = 0; i < metric_count; i++)
            has_value |= metrics[i].values[row] != 0;
        if (!has_value)
            continue;
        struct call site = row_site(query, row);
        uint32_t thread = by_thread ? query->profile->rows.items[row].thread : PROFILE_NONE;
        uint32_t site_number = map_number(&sites, map_pair(site.stack, site.frame));
        uint32_t number = map_number(&numbers, map_pair(site_number, thread));
        if (number > samples.count)
            VEC_PUSH(samples, (struct sample){.thread = thread, .site = site});
        for (size_t i = 0; i < metric_count; i++)
            samples.items[number - 1].values[i] += metrics[i].values[row];
    }
    map_free(&numbers);
    map_free(&sites);
    return samples;
}

struct ranking {
    const struct metric *metrics;
    size_t metric_count;
};

static double largest_share(const struct sample *sample, const struct ranking *ranking)
{
    double largest = 0;
    /* The change in an interval may be negative. */
    for (size_t i = 0; i < ranking->metric_count; i++)
        largest = fmax(largest, fabs(share_of(sample->values[i], ranking->metrics[i].total)));
    return largest;
}

static int compare_samples(const void *left, const void *right, void *ranking)
{
    double a = largest_share(left, ranking), b = largest_share(right, ranking);
    return ORDER(b, a);
}

void samples_rank(sample_list samples, const struct metric *metrics, size_t metric_count)
{
    if (samples.count)
        qsort_r(samples.items, samples.count, sizeof *samples.items, compare_samples,
                &(struct ranking){metrics, metric_count});
}
