#include "query/diff/diff.h"

#include "base/memory.h"
#include "query/aggregate/paths.h"
#include "query/diff/matching.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A table has hundreds of rows, so at two deviations several would stand out by chance. */
enum { NOISE_DEVIATIONS = 3 };

/* Threads are looked at about this often, whatever --hz is. */
enum { WALL_SAMPLE_MICROSECONDS = 10000 };

/* By match, one side's costs. */
struct costs {
    int64_t *self, *ranked; /* one array, unless the table is cumulative */
    double per_sample;      /* what one sample adds to the metric; 0 if it is exact */
};

double diff_sample_size(const struct query *query, const struct profile *other)
{
    const struct profile *profile = query->profile;
    const char *name = query->metric.name;
    if (query->metric.is_estimated)
        return estimate_dispersion(profile, &query->metric);
    /* Two snapshots of one run share their samples, so sampling adds no noise to their difference.
     */
    if (!metric_is_sampled(name) || is_one_run(profile, other))
        return 0;
    if (query->metric.id == METRIC_ID_SAMPLES)
        return 1;
    if (metric_named(name)->family == FAMILY_WALL)
        return WALL_SAMPLE_MICROSECONDS;
    /* Where samples were not counted, each row has at least one. */
    const struct profile_column *samples =
        query->metric.id == METRIC_ID_CPU ? profile_find_column(profile, METRIC_SAMPLES) : NULL;
    const int64_t *values = profile_find_column(profile, name)->values;
    int64_t sum = 0, count = 0, least = INT64_MAX;
    for (size_t row = 0; row < profile->rows.count; row++) {
        int64_t own = samples ? samples->values[row] : values[row] != 0;
        sum += own ? values[row] : 0;
        least = values[row] ? MIN(least, values[row]) : least;
        count += own;
    }
    if (!count)
        return least == INT64_MAX ? 0 : (double)least;
    bool is_time = query->metric.unit == PROFILE_UNIT_MICROSECONDS;
    return !samples && is_time && profile->cpu_hz ? 1e6 / profile->cpu_hz : share_of(sum, count);
}

static int64_t *sum_cumulative(const struct query *query, struct matching *matching, enum side side)
{
    struct paths paths = paths_build(query, &matching->places[side],
                                     (struct path_options){query->metric.values, true});
    for (size_t i = 1; i < paths.all.count; i++)
        paths.all.items[i].place = matching->match_of_place[side][paths.all.items[i].place];
    int64_t *through = paths_sum_through(&paths, query->metric.values);
    int64_t *sums = paths_sum_groups(&paths, NULL, matching->all.count, through);
    free(through);
    paths_free(&paths);
    return sums;
}

static struct costs sum_costs(const struct query *query, struct matching *matching, enum side side,
                              bool cumulative)
{
    struct costs costs = {.self = xcalloc(matching->all.count, sizeof(int64_t))};
    for (size_t row = 0; row < query->profile->rows.count; row++) {
        if (query->metric.values[row]) {
            uint32_t place = places_of_row(&matching->places[side], query, row);
            costs.self[matching->match_of_place[side][place]] += query->metric.values[row];
        }
    }
    costs.ranked = cumulative ? sum_cumulative(query, matching, side) : costs.self;
    return costs;
}

/* The number of samples in a place is a Poisson variable: its variance is its mean. Where the sides
 * are sampled differently, either may be the better guess of that: a coarse one misses places. */
static struct change make_change(const struct costs costs[SIDES], int64_t old, int64_t new)
{
    double old_size = costs[SIDE_OLD].per_sample, new_size = costs[SIDE_NEW].per_sample;
    double variance = fmax(old_size * (double)old + new_size * (double)new,
                           new_size * (double)old + old_size * (double)new);
    return (struct change){old, new, (int64_t)fmin(NOISE_DEVIATIONS * sqrt(variance), 0x1p62)};
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    int order = change_is_noise(a->value) - change_is_noise(b->value);
    return order ? order
                 : compare_costs(llabs(change_amount(a->value)), &a->place,
                                 llabs(change_amount(b->value)), &b->place);
}

static void add_rows(struct diff *diff, const struct matching *matching,
                     const struct costs costs[SIDES])
{
    const struct costs *old = &costs[SIDE_OLD], *new = &costs[SIDE_NEW];
    VEC_RESERVE(diff->rows, 1);
    for (size_t i = 0; i < matching->all.count; i++) {
        const struct place *sides = matching->all.items[i].sides;
        struct diff_row row = {sides[sides[SIDE_NEW].name ? SIDE_NEW : SIDE_OLD], sides[SIDE_OLD],
                               make_change(costs, old->ranked[i], new->ranked[i]),
                               make_change(costs, old->self[i], new->self[i])};
        if (change_amount(row.value) || change_amount(row.self)) {
            VEC_PUSH(diff->rows, row);
        } else if (row.value.new) {
            diff->unchanged_count++;
            diff->unchanged_self += row.self.new;
        }
    }
    qsort(diff->rows.items, diff->rows.count, sizeof *diff->rows.items, compare_rows);
}

static void cut_rows(struct diff *diff, const struct costs costs[SIDES])
{
    size_t kept = 0;
    int64_t old = 0, new = 0, larger = MAX(diff->total.old, diff->total.new);
    VEC_EACH (row, diff->rows) {
        if ((!diff->options.max_rows || kept < diff->options.max_rows) &&
            share_of(llabs(change_amount(row->value)), larger) >= diff->options.threshold) {
            diff->rows.items[kept++] = *row;
        } else {
            old += row->self.old;
            new += row->self.new;
        }
    }
    diff->other_count = diff->rows.count - kept;
    diff->other_self = make_change(costs, old, new);
    diff->rows.count = kept;
}

struct diff diff_build(const struct query queries[SIDES], struct table_options options)
{
    const struct query *old = &queries[SIDE_OLD], *new = &queries[SIDE_NEW];
    options.cumulative &= grouping_follows_stacks(options.by);
    struct matching matching = matching_build(queries, options.by);
    struct costs costs[SIDES];
    EACH_SIDE (side) {
        costs[side] = sum_costs(&queries[side], &matching, side, options.cumulative);
        costs[side].per_sample = diff_sample_size(&queries[side], queries[!side].profile);
    }
    struct diff diff = {
        .options = options,
        .total = make_change(costs, old->metric.total, new->metric.total),
        .metric = new->metric.name,
        .unit = new->metric.unit,
        .bounds = {[SIDE_OLD] = old->metric.bounds, [SIDE_NEW] = new->metric.bounds},
        .notes = diff_notes_collect(queries),
    };
    add_rows(&diff, &matching, costs);
    cut_rows(&diff, costs);
    bool shows_nameless = false;
    VEC_EACH (row, diff.rows)
        shows_nameless |= strcmp(row->place.name, MATCHING_NAMELESS) == 0;
    if (shows_nameless)
        notes_add(&diff.notes, NOTE_COMPARISON,
                  "Addresses in a rebuilt module cannot be matched, so its code without "
                  "symbols is one place.");
    EACH_SIDE (side) {
        free(costs[side].self);
        if (options.cumulative)
            free(costs[side].ranked);
    }
    matching_free(&matching);
    return diff;
}

void diff_free(struct diff *diff)
{
    VEC_FREE(diff->rows);
    notes_free(&diff->notes);
}
