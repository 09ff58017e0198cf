#include "query/aggregate/estimate.h"

#include "base/memory.h"

#include <math.h>
#include <sys/param.h>

#define Z_95 1.96

enum { SMALL_BLOCK_BYTES = 16 };

static int64_t bounded(double value)
{
    return value <= 0 ? 0 : value < 0x1p63 ? llrint(value) : INT64_MAX;
}

bool estimate_find_columns(const struct profile *profile, const struct metric *metric,
                           const struct profile_column **whole,
                           const struct profile_column **variance)
{
    bool is_count = metric->unit == PROFILE_UNIT_COUNT;
    *whole = profile_find_column(profile, is_count ? METRIC_ALLOCS : METRIC_BYTES);
    *variance =
        profile_find_sibling(profile, VARIANCE_PREFIX, is_count ? METRIC_ALLOCS : METRIC_BYTES);
    return metric->is_estimated && metric->unit != PROFILE_UNIT_BYTE_MILLISECONDS && *whole &&
           *variance;
}

/* A part of a row, such as what is live, is taken to have the sizes of the whole row. */
int64_t *estimate_variances(const struct profile *profile, const struct metric *metric)
{
    const struct profile_column *whole, *variance;
    if (!estimate_find_columns(profile, metric, &whole, &variance))
        return NULL;
    int64_t *variances = xcalloc(profile->rows.count, sizeof *variances);
    for (size_t row = 0; row < profile->rows.count; row++) {
        /* In an interval of a run, a row may hold more than it allocated. The bound then serves. */
        int64_t value = metric->values[row], all = whole->values[row];
        variances[row] = value > all
                             ? value
                             : MIN(variance->values[row],
                                   bounded((double)variance->values[row] * share_of(value, all)));
    }
    return variances;
}

/* The score interval of a Poisson count, which unlike the normal one holds for a few samples too.
 * Where nothing was sampled, the blocks that were missed are taken to be small. */
struct interval estimate_interval(const struct profile *profile, const struct metric *metric,
                                  int64_t value, int64_t variance)
{
    double mean_gap = (double)profile->sample_bytes;
    bool is_count = metric->unit == PROFILE_UNIT_COUNT;
    double spread = (double)variance * (is_count ? 1 : mean_gap);
    double one_sample =
        value ? spread / (double)value : mean_gap / (is_count ? SMALL_BLOCK_BYTES : 1);
    double shift = Z_95 * Z_95 * one_sample / 2, reach = sqrt(Z_95 * Z_95 * spread + shift * shift);
    return (struct interval){bounded((double)value + shift - reach),
                             bounded((double)value + shift + reach)};
}

bool estimate_total(const struct profile *profile, const struct metric *metric,
                    struct interval *interval)
{
    int64_t *variances = estimate_variances(profile, metric);
    if (!variances)
        return false;
    uint64_t sum = 0;
    for (size_t row = 0; row < profile->rows.count; row++)
        sum += (uint64_t)variances[row];
    free(variances);
    *interval = estimate_interval(profile, metric, metric->total, (int64_t)MIN(sum, INT64_MAX));
    return true;
}

double estimate_dispersion(const struct profile *profile, const struct metric *metric)
{
    double mean_gap = (double)profile->sample_bytes;
    if (metric->unit == PROFILE_UNIT_COUNT)
        return mean_gap / SMALL_BLOCK_BYTES;
    return metric->unit == PROFILE_UNIT_BYTES ? mean_gap
                                              : mean_gap * (double)profile->duration_ns / 1e6;
}
