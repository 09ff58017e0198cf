#include "record/changes.h"

#include "base/memory.h"
#include "profile/validate.h"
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
    int64_t *sampled[SAMPLED_KINDS];
    uint32_t sampled_points[GRID_MAX_POINTS / GRID_STEPS_PER_DETAIL + 1]; /* in order */
    size_t sampled_point_count;
    __uint128_t magnitude; /* of all amounts, without their signs */
};

/* The index of a row's change at a point, which is not before that of its last. */
static size_t change_at(struct profile *profile, uint32_t row, size_t point)
{
    size_t count = profile->changes.count;
    const struct profile_change *last = count ? &profile->changes.items[count - 1] : NULL;
    return last && last->row == row && last->point == point
               ? count - 1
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

static size_t find_sampled_point(const struct builder *builder, uint64_t stamp)
{
    const struct profile *profile = builder->profile;
    size_t index = (stamp * GRID_LEAST_STEP_NS - 1) /
                   (builder->ledger->timeline.step_ns * GRID_STEPS_PER_DETAIL);
    return index < builder->sampled_point_count ? builder->sampled_points[index]
                                                : profile->points.count - 1;
}

static void add_sampled_site(struct builder *builder, uint32_t row, const struct sampled_site *site)
{
    struct history_entry present = sampled_site_entry(site), before = {0};
    struct history_reader reader = history_open(site->history, SAMPLED_KINDS, &present);
    for (struct history_entry entry; site->stamp && history_next(&reader, &entry); before = entry) {
        size_t change = change_at(builder->profile, row, find_sampled_point(builder, entry.stamp));
        for (enum sampled kind = 0; kind < SAMPLED_KINDS; kind++) {
            entry.values[kind] =
                (int64_t)costs_in_unit(kind, (uint64_t)entry.values[kind], builder->fault_factor);
            add_amount(builder, builder->sampled[kind], change, entry.values[kind],
                       before.values[kind]);
        }
    }
}

static int64_t *add_history(struct profile *profile, const char *name, enum profile_history history)
{
    return profile_find_column(profile, name) ? profile_add_history(profile, name, history) : NULL;
}

static int64_t *add_pool_history(struct profile *profile, const char *pool, const char *metric,
                                 enum profile_history history)
{
    char *name = xasprintf(METRIC_OF_POOL("%s", "%s"), pool, metric);
    int64_t *changes = profile_add_history(profile, name, history);
    free(name);
    return changes;
}

/* Room for as many changes as there can be. The pages that stay unused cost nothing. */
static void add_columns(struct builder *builder, const part_list *parts)
{
    struct profile *profile = builder->profile;
    VEC_EACH (part, *parts) {
        VEC_EACH (site, part->tally->sites)
            profile->changes.count += history_count(site->history);
        VEC_EACH (site, part->tally->sampled)
            profile->changes.count += history_count(site->history);
    }
    builder->spaces[SPACE_HEAP] =
        (struct site_changes){add_history(profile, METRIC_LIVE, HISTORY_LEVEL),
                              add_history(profile, METRIC_ALLOCS, HISTORY_TOTAL),
                              add_history(profile, METRIC_BYTES, HISTORY_TOTAL),
                              add_history(profile, METRIC_TEMPORARY, HISTORY_TOTAL),
                              add_history(profile, METRIC_SPACETIME, HISTORY_SPACETIME)};
    builder->spaces[SPACE_MAPPED].live = add_history(profile, METRIC_MAPPED, HISTORY_LEVEL);
    builder->spaces[SPACE_FILES].live = add_history(profile, METRIC_MAPPED_FILES, HISTORY_LEVEL);
    for (unsigned i = 0; i < builder->ledger->pool_names.count; i++) {
        const char *pool = builder->ledger->pool_names.names[i];
        builder->spaces[SPACE_FIRST_POOL + i] = (struct site_changes){
            add_pool_history(profile, pool, METRIC_LIVE, HISTORY_LEVEL),
            add_pool_history(profile, pool, METRIC_ALLOCS, HISTORY_TOTAL),
            add_pool_history(profile, pool, METRIC_BYTES, HISTORY_TOTAL),
            .spacetime = add_pool_history(profile, pool, METRIC_SPACETIME, HISTORY_SPACETIME)};
    }
    for (enum sampled kind = 0; kind < SAMPLED_KINDS; kind++)
        builder->sampled[kind] = add_history(profile, costs_sampled_name(kind), HISTORY_TOTAL);
    size_t most = profile->changes.count;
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
            builder.sampled_points[builder.sampled_point_count++] = i;
    add_columns(&builder, parts);
    uint32_t row = 0;
    VEC_EACH (part, *parts) {
        const struct site *sites = part->tally->sites.items;
        for (size_t i = 0, count = part->tally->sites.count; i < count; i++) {
            __builtin_prefetch(sites[MIN(i + SITES_AHEAD, count - 1)].history);
            add_site(&builder, row++, &sites[i]);
        }
        VEC_EACH (site, part->tally->sampled)
            add_sampled_site(&builder, row++, site);
    }
    if (builder.magnitude > INT64_MAX)
        drop_overflows(profile);
}
