#include "record/ledger/tally.h"

#include "base/memory.h"
#include "record/timeline/grid.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_GROUP_THREADS = 128, SPACETIME_LOW_BITS = 48 };

struct history_entry site_entry(const struct site *site)
{
    /* The low part keeps its sign, so that the high one is nearly always 0. */
    int64_t low = (int64_t)((uint64_t)site->spacetime << (64 - SPACETIME_LOW_BITS)) >>
                  (64 - SPACETIME_LOW_BITS);
    return (struct history_entry){
        site->stamp,
        {(int64_t)site->live, (int64_t)site->allocs, (int64_t)site->bytes, (int64_t)site->temporary,
         (int64_t)((site->spacetime - (__uint128_t)low) >> SPACETIME_LOW_BITS), low}};
}

__uint128_t site_entry_spacetime(const struct history_entry *entry, uint64_t time)
{
    return ((__uint128_t)entry->values[SITE_SPACETIME_HIGH] << SPACETIME_LOW_BITS) +
           (__uint128_t)entry->values[SITE_SPACETIME_LOW] +
           (__uint128_t)entry->values[SITE_LIVE] * time;
}

static uint64_t cell_of_epoch(const void *timeline, uint64_t epoch)
{
    return timeline_find_epoch(timeline, epoch);
}

void site_begin_epoch(struct site *site, const struct running_timeline *timeline)
{
    struct history_entry entry = site_entry(site);
    if (site->stamp)
        history_add(&site->history, &(struct history_kind){SITE_VALUES, cell_of_epoch, timeline},
                    &entry);
    site->stamp = timeline->epoch;
}

struct history_entry sampled_site_entry(const struct sampled_site *site)
{
    struct history_entry entry = {.stamp = site->stamp};
    memcpy(entry.values, site->values, sizeof site->values);
    if (site->stamp)
        entry.values[SAMPLED_WALL_NS] +=
            entry.values[SAMPLED_CPU_NS] + entry.values[SAMPLED_OVERHEAD_NS];
    return entry;
}

static uint64_t cell_of_time(const void *step_ns, uint64_t stamp)
{
    return (stamp * GRID_LEAST_STEP_NS - 1) / *(const uint64_t *)step_ns;
}

void site_count_sizes(struct site *site, unsigned bin, uint64_t count)
{
    if (!site->allocs)
        site->first_size_bin = (uint8_t)bin;
    if (bin == site->first_size_bin)
        return;
    if (!site->size_counts)
        site->size_counts = xcalloc(SIZE_BINS, sizeof *site->size_counts);
    site->size_counts[bin] += count;
}

uint64_t site_sizes_in(const struct site *site, unsigned bin)
{
    if (bin != site->first_size_bin)
        return site->size_counts ? site->size_counts[bin] : 0;
    uint64_t count = site->allocs;
    for (unsigned other = 0; site->size_counts && other < SIZE_BINS; other++)
        count -= other == bin ? 0 : site->size_counts[other];
    return count;
}

uint32_t tally_site(struct tally *tally, uint32_t thread, uint32_t stack, enum space space)
{
    uint64_t key = map_pair(thread * SPACES + space, stack),
             number = map_get(&tally->sites_by_key, key);
    if (!number) {
        number = VEC_PUSH(tally->sites,
                          (struct site){.thread = thread, .space = space, .stack = stack}) +
                 1;
        map_put(&tally->sites_by_key, key, number);
    }
    return (uint32_t)number - 1;
}

static struct sampled_site *find_sampled(struct tally *tally, uint32_t thread, uint32_t stack)
{
    uint64_t number = map_get(&tally->sampled_by_key, map_pair(thread, stack));
    if (!number) {
        number =
            VEC_PUSH(tally->sampled, (struct sampled_site){.thread = thread, .stack = stack}) + 1;
        map_put(&tally->sampled_by_key, map_pair(thread, stack), number);
    }
    return &tally->sampled.items[number - 1];
}

uint64_t *tally_sampled(struct tally *tally, uint32_t thread, uint32_t stack, uint64_t time_ns)
{
    struct sampled_site *site = find_sampled(tally, thread, stack);
    if (time_ns == TALLY_UNTIMED || time_ns < site->stamp * GRID_LEAST_STEP_NS)
        return site->values;
    uint64_t step_ns = grid_detail_step_ns(time_ns);
    struct history_entry entry = sampled_site_entry(site);
    if (site->stamp)
        history_add(&site->history, &(struct history_kind){SAMPLED_KINDS, cell_of_time, &step_ns},
                    &entry);
    site->stamp = grid_next_ns(time_ns, step_ns) / GRID_LEAST_STEP_NS;
    return site->values;
}

void tally_end(struct tally *tally, struct level tree[SPACES], struct running_timeline *timeline,
               uint64_t time)
{
    timeline->bytes_left -= (int64_t)tally->levels[SPACE_HEAP].live;
    VEC_EACH (site, tally->sites) {
        if (!(site->leaked = site->live))
            continue;
        site_touch(site, timeline);
        site_shrink(site, site->space, tally, tree, site->live, time);
    }
    map_free(&tally->sites_by_key);
}

static uint32_t fold_thread(struct tally *group, const struct thread_tally *thread)
{
    size_t index = 0;
    while (index < group->threads.count && index < MAX_GROUP_THREADS &&
           strcmp(group->threads.items[index].name, thread->name) != 0)
        index++;
    if (index == group->threads.count) {
        VEC_PUSH(group->threads, (struct thread_tally){.tid = thread->tid, .name = "(others)"});
        if (index < MAX_GROUP_THREADS)
            memcpy(group->threads.items[index].name, thread->name, sizeof thread->name);
    }
    group->threads.items[index].count += thread->count;
    return (uint32_t)index;
}

static void fold_counts(struct site *sum, const struct site *site,
                        const struct running_timeline *timeline)
{
    struct history_entry present = site_entry(sum), added = site_entry(site);
    if (site->stamp)
        history_merge(&sum->history, &present,
                      &(struct history_kind){SITE_VALUES, cell_of_epoch, timeline},
                      history_open(site->history, SITE_VALUES, &added));
    sum->stamp = present.stamp;
    for (unsigned bin = 0; bin < SIZE_BINS; bin++) {
        uint64_t count = site_sizes_in(site, bin);
        if (count)
            site_count_sizes(sum, bin, count);
        sum->allocs += count;
    }
    for (unsigned bin = 0; bin < LIFETIME_BINS; bin++)
        sum->lifetime_counts[bin] += site->lifetime_counts[bin];
    sum->bytes += site->bytes;
    sum->temporary += site->temporary;
    sum->spacetime += site->spacetime;
    sum->leaked += site->leaked;
    sum->allocs_variance += site->allocs_variance;
    sum->bytes_variance += site->bytes_variance;
    sum->reallocs += site->reallocs;
    sum->realloc_bytes += site->realloc_bytes;
}

static void fold_sampled(struct sampled_site *sum, const struct sampled_site *site)
{
    struct history_entry present = sampled_site_entry(sum), added = sampled_site_entry(site);
    /* The run has lasted at least half as long as either stamp says. */
    uint64_t step_ns = grid_detail_step_ns(MAX(sum->stamp, site->stamp) * GRID_LEAST_STEP_NS / 2);
    if (site->stamp)
        history_merge(&sum->history, &present,
                      &(struct history_kind){SAMPLED_KINDS, cell_of_time, &step_ns},
                      history_open(site->history, SAMPLED_KINDS, &added));
    sum->stamp = present.stamp;
    for (enum sampled kind = 0; kind < SAMPLED_KINDS; kind++)
        sum->values[kind] += site->values[kind];
}

static void add_share(struct peak_share *sum, struct peak_share share, const struct level *level)
{
    *sum = (struct peak_share){level->peak, peak_share_bytes(*sum, 0, level) +
                                                peak_share_bytes(share, 0, level)};
}

void tally_fold(struct tally *group, const struct tally *member, const struct level tree[SPACES],
                const struct running_timeline *timeline)
{
    if (member->number == tree[SPACE_HEAP].peak_tally)
        group->number = member->number;
    bool is_highest[SPACES];
    for (enum space space = 0; space < SPACES; space++)
        if ((is_highest[space] = member->levels[space].peak > group->levels[space].peak))
            group->levels[space] = member->levels[space];

    uint32_t *threads = xcalloc(member->threads.count, sizeof *threads);
    for (size_t i = 0; i < member->threads.count; i++)
        threads[i] = fold_thread(group, &member->threads.items[i]);
    VEC_EACH (site, member->sites) {
        uint32_t index = tally_site(group, threads[site->thread], site->stack, site->space);
        struct site *sum = &group->sites.items[index];
        fold_counts(sum, site, timeline);
        add_share(&sum->tree_share, site->tree_share, &tree[site->space]);
        if (is_highest[site->space])
            add_share(&sum->own_share, site->own_share, &group->levels[site->space]);
    }
    VEC_EACH (site, member->sampled)
        fold_sampled(find_sampled(group, threads[site->thread], site->stack), site);
    free(threads);
}

void tally_free(struct tally *tally)
{
    VEC_EACH (site, tally->sites) {
        free(site->size_counts);
        free(site->history);
    }
    VEC_EACH (site, tally->sampled)
        free(site->history);
    VEC_FREE(tally->sites);
    VEC_FREE(tally->threads);
    VEC_FREE(tally->sampled);
    map_free(&tally->sampled_by_key);
    map_free(&tally->sites_by_key);
    *tally = (struct tally){0};
}
