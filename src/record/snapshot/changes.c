/* Turns the histories of tallies into a profile's changes. */
#include "record/snapshot/parts.h"

#include "base/memory.h"
#include "profile/file.h"
#include "record/timeline/grid.h"

#include <math.h>
#include <sys/param.h>

enum { SITES_AHEAD = 8 }; /* whose histories are fetched early, as they are scattered */

/* The amounts of the metrics that a kind of site has; NULL for those that it has not. */
struct site_changes {
    int64_t *live, *allocs, *bytes, *temporary, *spacetime;
};

struct builder {
    const struct ledger *ledger;
    struct profile *profile;
    double fault_factor;
    struct site_changes spaces[SPACES];
    int64_t *times[TIME_COSTS];
    uint32_t cpu_points[GRID_MAX_POINTS / GRID_STEPS_PER_DETAIL + 1]; /* in order */
    size_t cpu_point_count;
    __uint128_t magnitude; /* of all amounts, without their signs */
};

/* The index of a row's change at a point, which is not before that of its last. */
static size_t change_at(struct profile *profile, uint32_t row, size_t point)
{
    const struct profile_change *last = VEC_LAST(profile->changes);
    return last && last->row == row && last->point == point
               ? profile->changes.count - 1
               : VEC_PUSH(profile->changes, (struct profile_change){row, (uint32_t)point});
}

static void add_amount(struct builder *builder, int64_t *amounts, size_t change, int64_t after,
                       int64_t before)
{
    if (!amounts || after == before)
        return; /* leaves the pages of unused columns untouched */
    uint64_t amount = (uint64_t)after - (uint64_t)before;
    amounts[change] = (int64_t)((uint64_t)amounts[change] + amount);
    builder->magnitude += (int64_t)amount < 0 ? -amount : amount;
}

static void add_site(struct builder *builder, uint32_t row, const struct site *site)
{
    const struct ledger *ledger = builder->ledger;
    const struct running_timeline *timeline = &ledger->timeline;
    const struct site_changes *amounts = &builder->spaces[site->space];
    struct history_entry present = site_entry(site), before = {0};
    struct history_reader reader = history_open(site->history, SITE_VALUES, &present);
    double spacetime = 0; /* byte-milliseconds beyond holding on, before rounding */
    for (struct history_entry entry; site->stamp && history_next(&reader, &entry); before = entry) {
        size_t point = timeline_find_epoch(timeline, entry.stamp),
               change = change_at(builder->profile, row, point);
        const int64_t *now = entry.values, *then = before.values;
        add_amount(builder, amounts->live, change, now[SITE_LIVE], then[SITE_LIVE]);
        add_amount(builder, amounts->allocs, change, now[SITE_ALLOCS], then[SITE_ALLOCS]);
        add_amount(builder, amounts->bytes, change, now[SITE_BYTES], then[SITE_BYTES]);
        add_amount(builder, amounts->temporary, change, now[SITE_TEMPORARY], then[SITE_TEMPORARY]);

        uint64_t ticks =
            point < timeline->instants.count ? timeline->instants.items[point].ticks : ledger->now;
        __int128_t byte_ticks = (__int128_t)(site_entry_spacetime(&entry, ticks) -
                                             site_entry_spacetime(&before, ticks));
        int64_t rounded = llrint(spacetime);
        spacetime += (double)byte_ticks * ledger->clock.ns_per_tick / 1e6;
        add_amount(builder, amounts->spacetime, change, llrint(spacetime), rounded);
    }
}

static size_t find_cpu_point(const struct builder *builder, uint64_t stamp)
{
    const struct profile *profile = builder->profile;
    size_t index = (stamp * GRID_LEAST_STEP_NS - 1) /
                   (builder->ledger->timeline.step_ns * GRID_STEPS_PER_DETAIL);
    return index < builder->cpu_point_count ? builder->cpu_points[index]
                                            : profile->points.count - 1;
}

static void add_time_site(struct builder *builder, uint32_t row, const struct time_site *site)
{
    struct history_entry present = time_site_entry(site), before = {0};
    struct history_reader reader = history_open(site->history, TIME_COSTS, &present);
    for (struct history_entry entry; site->stamp && history_next(&reader, &entry); before = entry) {
        size_t change = change_at(builder->profile, row, find_cpu_point(builder, entry.stamp));
        for (enum time_cost kind = 0; kind < TIME_COSTS; kind++) {
            entry.values[kind] = (int64_t)time_cost_in_unit(kind, (uint64_t)entry.values[kind],
                                                            builder->fault_factor);
            add_amount(builder, builder->times[kind], change, entry.values[kind],
                       before.values[kind]);
        }
    }
}

/* NULL if the metric was not recorded. The pool may be NULL. */
static int64_t *add_history(struct profile *profile, const char *pool, const char *metric)
{
    char *name = column_name("", pool, metric);
    int64_t *changes = profile_find_column(profile, name)
                           ? profile_add_history(profile, name, metric_named(metric)->history)
                           : NULL;
    free(name);
    return changes;
}

static struct site_changes add_heap_histories(struct profile *profile, const char *pool)
{
    return (struct site_changes){
        add_history(profile, pool, METRIC_LIVE), add_history(profile, pool, METRIC_ALLOCS),
        add_history(profile, pool, METRIC_BYTES), add_history(profile, pool, METRIC_TEMPORARY),
        add_history(profile, pool, METRIC_SPACETIME)};
}

static size_t count_most_changes(const part_list *parts)
{
    size_t count = 0;
    VEC_EACH (part, *parts) {
        VEC_EACH (site, part->tally->sites)
            count += history_count(site->history);
        VEC_EACH (site, part->tally->time_sites)
            count += history_count(site->history);
    }
    return count;
}

/* Room for as many changes as there can be. The pages that stay unused cost nothing. */
static void add_columns(struct builder *builder, size_t most)
{
    struct profile *profile = builder->profile;
    profile->changes.count = most;
    builder->spaces[SPACE_HEAP] = add_heap_histories(profile, NULL);
    builder->spaces[SPACE_MAPPED].live = add_history(profile, NULL, METRIC_MAPPED);
    builder->spaces[SPACE_FILES].live = add_history(profile, NULL, METRIC_MAPPED_FILES);
    for (unsigned i = 0; i < builder->ledger->pool_names.count; i++)
        builder->spaces[SPACE_FIRST_POOL + i] =
            add_heap_histories(profile, builder->ledger->pool_names.names[i]);
    for (enum time_cost kind = 0; kind < TIME_COSTS; kind++)
        builder->times[kind] = add_history(profile, NULL, time_cost_metric(kind));
    profile->changes.count = 0;
    VEC_RESERVE(profile->changes, most);
}

/* Figures that absurd sizes have made too large for a profile lose their history. */
static void drop_overflows(struct profile *profile)
{
    VEC_EACH (column, profile->columns) {
        if (column->history && !profile_changes_fit(column->changes, profile->changes.count)) {
            free(column->changes);
            column->changes = NULL;
            column->history = HISTORY_NONE;
        }
    }
}

void changes_add(const struct ledger *ledger, const part_list *parts, double fault_factor,
                 struct profile *profile)
{
    struct builder builder = {.ledger = ledger, .profile = profile, .fault_factor = fault_factor};
    for (uint32_t i = 0; i + 1 < profile->points.count; i++)
        if (profile->points.items[i].flags & POINT_HAS_SAMPLES)
            builder.cpu_points[builder.cpu_point_count++] = i;
    size_t most = count_most_changes(parts);
    if (!headroom_can_get(most * profile->columns.count * sizeof(int64_t))) {
        notes_add(&profile->notes, NOTE_TIMELINE_INCOMPLETE,
                  "The timeline has totals only: the recorder lacked the memory for each stack's.");
        return;
    }
    add_columns(&builder, most);
    uint32_t row = 0;
    VEC_EACH (part, *parts) {
        const struct site *sites = part->tally->sites.items;
        for (size_t i = 0, count = part->tally->sites.count; i < count; i++) {
            __builtin_prefetch(sites[MIN(i + SITES_AHEAD, count - 1)].history);
            add_site(&builder, row++, &sites[i]);
        }
        VEC_EACH (site, part->tally->time_sites)
            add_time_site(&builder, row++, site);
    }
    if (builder.magnitude > INT64_MAX)
        drop_overflows(profile);
}
