/* Turns the histories of tallies into a profile's changes. */
#include "record/snapshot/parts.h"

#include "base/memory.h"
#include "profile/packed_changes.h"
#include "record/timeline/grid.h"

#include <malloc.h>
#include <math.h>
#include <sys/param.h>

enum {
    SITES_AHEAD = 8, /* whose histories are fetched early, as they are scattered */
    CHANGES_PER_TRIM = MANY_CHANGES,
};

/* A row has at most this many figures with a history, whether it is a site or a time site. */
enum { FIGURE_SPACETIME = SITE_TEMPORARY + 1, FIGURES = TIME_COSTS };
_Static_assert(FIGURE_SPACETIME < FIGURES, "both kinds of row fill the same arrays");

/* By figure; NULL for those that were not recorded. */
typedef struct packed_history *row_histories[FIGURES];

struct builder {
    const struct ledger *ledger;
    struct profile *profile;
    double fault_factor;
    row_histories spaces[SPACES], times;
    uint32_t cpu_points[GRID_MAX_POINTS / GRID_STEPS_PER_DETAIL + 1]; /* in order */
    size_t cpu_point_count;
};

/* A row on its way through its history. Several entries may fall on one point. */
struct row_writer {
    struct packed_changes *changes;
    struct packed_history *const *histories;
    struct profile_change change; /* of the latest figures; PROFILE_NONE before the first */
    int64_t written[FIGURES], latest[FIGURES];
};

static struct row_writer begin_row(const struct builder *builder, uint32_t row,
                                   const row_histories histories)
{
    return (struct row_writer){builder->profile->packed_changes, histories,
                               .change = {row, PROFILE_NONE}};
}

/* Call before the figures at a point are set, and with PROFILE_NONE after the last. */
static inline __attribute__((always_inline)) void move_to(struct row_writer *writer, size_t point)
{
    if (writer->change.point != point && writer->change.point != PROFILE_NONE) {
        for (size_t i = 0; i < FIGURES; i++) {
            if (writer->histories[i])
                packed_history_add(
                    writer->histories[i], writer->changes->count,
                    (int64_t)((uint64_t)writer->latest[i] - (uint64_t)writer->written[i]));
            writer->written[i] = writer->latest[i];
        }
        packed_changes_add(writer->changes, writer->change);
    }
    writer->change.point = (uint32_t)point;
}

static void add_site(struct builder *builder, uint32_t row, const struct site *site)
{
    const struct ledger *ledger = builder->ledger;
    const struct running_timeline *timeline = &ledger->timeline;
    struct row_writer writer = begin_row(builder, row, builder->spaces[site->space]);
    struct history_entry present = site_entry(site), before = {0};
    struct history_reader reader = history_open(site->history, &present);
    double spacetime = 0; /* byte-milliseconds beyond holding on, before rounding */
    for (struct history_entry entry; site->stamp && history_next(&reader, &entry); before = entry) {
        size_t point = timeline_find_epoch(timeline, entry.stamp);
        move_to(&writer, point);
        memcpy(writer.latest, entry.values, FIGURE_SPACETIME * sizeof *entry.values);

        uint64_t ticks =
            point < timeline->instants.count ? timeline->instants.items[point].ticks : ledger->now;
        __int128_t byte_ticks = (__int128_t)(site_entry_spacetime(&entry, ticks) -
                                             site_entry_spacetime(&before, ticks));
        /* The first conversion is an instruction, and the second a call. */
        spacetime +=
            (byte_ticks == (int64_t)byte_ticks ? (double)(int64_t)byte_ticks : (double)byte_ticks) *
            ledger->clock.ns_per_tick / 1e6;
        writer.latest[FIGURE_SPACETIME] = llrint(spacetime);
    }
    move_to(&writer, PROFILE_NONE);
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
    struct row_writer writer = begin_row(builder, row, builder->times);
    struct history_entry present = time_site_entry(site);
    struct history_reader reader = history_open(site->history, &present);
    for (struct history_entry entry; site->stamp && history_next(&reader, &entry);) {
        move_to(&writer, find_cpu_point(builder, entry.stamp));
        for (enum time_cost kind = 0; kind < TIME_COSTS; kind++)
            writer.latest[kind] = (int64_t)time_cost_in_unit(kind, (uint64_t)entry.values[kind],
                                                             builder->fault_factor);
    }
    move_to(&writer, PROFILE_NONE);
}

/* NULL if the metric was not recorded. The pool may be NULL. */
static struct packed_history *add_history(struct profile *profile, const char *pool,
                                          const char *metric)
{
    char *name = column_name("", pool, metric);
    struct packed_history *history =
        packed_history_new(profile, name, metric_named(metric)->history);
    free(name);
    return history;
}

static void add_heap_histories(struct profile *profile, const char *pool, row_histories histories)
{
    histories[SITE_LIVE] = add_history(profile, pool, METRIC_LIVE);
    histories[SITE_ALLOCS] = add_history(profile, pool, METRIC_ALLOCS);
    histories[SITE_BYTES] = add_history(profile, pool, METRIC_BYTES);
    histories[SITE_TEMPORARY] = add_history(profile, pool, METRIC_TEMPORARY);
    histories[FIGURE_SPACETIME] = add_history(profile, pool, METRIC_SPACETIME);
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

static void add_histories(struct builder *builder)
{
    struct profile *profile = builder->profile;
    add_heap_histories(profile, NULL, builder->spaces[SPACE_HEAP]);
    builder->spaces[SPACE_MAPPED][SITE_LIVE] = add_history(profile, NULL, METRIC_MAPPED);
    builder->spaces[SPACE_FILES][SITE_LIVE] = add_history(profile, NULL, METRIC_MAPPED_FILES);
    for (unsigned i = 0; i < builder->ledger->pool_names.count; i++)
        add_heap_histories(profile, builder->ledger->pool_names.names[i],
                           builder->spaces[SPACE_FIRST_POOL + i]);
    for (enum time_cost kind = 0; kind < TIME_COSTS; kind++)
        builder->times[kind] = add_history(profile, NULL, time_cost_metric(kind));
}

void changes_add(const struct ledger *ledger, const part_list *parts, double fault_factor,
                 bool is_final, struct profile *profile)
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
    const struct packed_changes *changes = packed_changes_new(profile);
    add_histories(&builder);
    uint32_t row = 0;
    size_t trimmed = 0;
    VEC_EACH (part, *parts) {
        struct site *sites = part->tally->sites.items;
        for (size_t i = 0, count = part->tally->sites.count; i < count; i++) {
            __builtin_prefetch(sites[MIN(i + SITES_AHEAD, count - 1)].history);
            add_site(&builder, row++, &sites[i]);
            if (!is_final || most < MANY_CHANGES)
                continue;
            /* So the changes take the histories' place in memory, and do not add to it. */
            free(sites[i].history);
            sites[i].history = NULL;
            if (changes->count - trimmed >= CHANGES_PER_TRIM) {
                malloc_trim(0);
                trimmed = changes->count;
            }
        }
        VEC_EACH (site, part->tally->time_sites)
            add_time_site(&builder, row++, site);
    }
}
