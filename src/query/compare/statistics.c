#include "query/compare/statistics.h"

#include "base/memory.h"
#include "base/order.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRIMMED_PART = 5,
    MAX_EXACT_COUNT = 20, /* above it, the rank sum is as good as normal */
};

static const struct {
    double tail, normal;
    double student[3]; /* for samples of 2, 3 and 4 */
} levels[] = {
    [CONFIDENCE_95] = {0.025, 1.960, {4.303, 2.776, 2.447}},
    [CONFIDENCE_99] = {0.005, 2.576, {9.925, 4.604, 3.707}},
};

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return ORDER(a, b);
}

static int compare_indexes(const void *left, const void *right, void *values)
{
    return compare_values((double *)values + *(const size_t *)left,
                          (double *)values + *(const size_t *)right);
}

size_t *statistics_middle(const double *values, size_t count, size_t *kept)
{
    size_t *order = xcalloc(count, sizeof *order), cut = count / TRIMMED_PART;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_indexes, (void *)values);
    *kept = count - 2 * cut;
    return memmove(order, order + cut, *kept * sizeof *order);
}

double statistics_typical(const double *values, size_t count)
{
    size_t kept, *middle = statistics_middle(values, count, &kept);
    double sum = 0;
    for (size_t i = 0; i < kept; i++)
        sum += values[middle[i]];
    free(middle);
    return sum / (double)kept;
}

static double sort_for_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double statistics_spread(const double *values, size_t count)
{
    double *copy = memcpy(xcalloc(count, sizeof *copy), values, count * sizeof *copy);
    double median = sort_for_median(copy, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = fabs(copy[i] - median);
    double distance = sort_for_median(copy, count);
    free(copy);
    return 1.4826 * distance;
}

/* Mann and Whitney's U counts the pairs in which the first sample's value is the higher. This is
 * the number of its lowest values that chance gives no more often than the level's tail. */
static size_t count_rare_rank_sums(size_t count, enum confidence confidence)
{
    size_t pairs = count * count;
    if (count > MAX_EXACT_COUNT) {
        double deviation = sqrt((double)(pairs * (2 * count + 1)) / 12);
        return (size_t)((double)pairs / 2 - levels[confidence].normal * deviation + 0.5);
    }
    /* The orders that give each U are the coefficients of a Gaussian binomial. */
    double orders[MAX_EXACT_COUNT * MAX_EXACT_COUNT + 1] = {1}, all = 1;
    for (size_t i = 1; i <= count; i++) {
        for (size_t u = pairs; u >= count + i; u--)
            orders[u] -= orders[u - count - i];
        for (size_t u = i; u <= pairs; u++)
            orders[u] += orders[u - i];
        all = all * (double)(count + i) / (double)i;
    }
    size_t rare = 0;
    double sum = orders[0];
    while (sum <= levels[confidence].tail * all)
        sum += orders[++rare];
    return rare;
}

/* Too few values for their ranks to say anything are taken to be normal. None is trimmed. */
static struct bracket shift_of_few(const double *old, const double *new, size_t count,
                                   enum confidence confidence)
{
    double old_mean = statistics_typical(old, count), new_mean = statistics_typical(new, count);
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(old[i] - old_mean, 2) + pow(new[i] - new_mean, 2);
    double margin =
        levels[confidence].student[count - 2] * sqrt(squares / (double)(count * (count - 1)));
    return (struct bracket){new_mean - old_mean - margin, new_mean - old_mean + margin};
}

struct bracket statistics_shift(const double *old, const double *new, size_t count,
                                enum confidence confidence)
{
    size_t rare = count_rare_rank_sums(count, confidence), pairs = count * count;
    if (!rare)
        return shift_of_few(old, new, count, confidence);
    double *differences = xcalloc(pairs, sizeof *differences);
    for (size_t i = 0; i < pairs; i++)
        differences[i] = new[i / count] - old[i % count];
    qsort(differences, pairs, sizeof *differences, compare_values);
    struct bracket shift = {differences[rare - 1], differences[pairs - rare]};
    free(differences);
    return shift;
}

static double *logarithms(const double *values, size_t count)
{
    double *result = xcalloc(count, sizeof *result);
    for (size_t i = 0; i < count; i++)
        result[i] = log(values[i]);
    return result;
}

struct speedup statistics_speedup(const double *old, const double *new, size_t count)
{
    double *to = logarithms(old, count), *from = logarithms(new, count);
    struct bracket likely = statistics_shift(from, to, count, CONFIDENCE_95);
    struct bracket sure = statistics_shift(from, to, count, CONFIDENCE_99);
    free(from);
    free(to);

    double ratio = statistics_typical(old, count) / statistics_typical(new, count);
    bool is_faster = sure.low > 0 && ratio >= 1 + STATISTICS_LEAST_DIFFERENCE;
    bool is_slower = sure.high < 0 && 1 / ratio >= 1 + STATISTICS_LEAST_DIFFERENCE;
    return (struct speedup){
        .ratio = ratio,
        .interval = {fmin(exp(likely.low), ratio), fmax(exp(likely.high), ratio)},
        .verdict = is_faster   ? VERDICT_FASTER
                   : is_slower ? VERDICT_SLOWER
                               : VERDICT_SAME,
    };
}
