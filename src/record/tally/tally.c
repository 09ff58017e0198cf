#include "record/tally/tally.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "record/tally/earlier_peaks.h"
#include "record/timeline/grid.h"

#include <string.h>
#include <sys/param.h>

/* What it takes to double the tables of sites, make a row of each and write it. */
enum { HEADROOM_PER_SITE = 640 };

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

struct history_entry time_site_entry(const struct time_site *site)
{
    struct history_entry entry = {.stamp = site->stamp};
    memcpy(entry.values, site->values, sizeof site->values);
    if (site->stamp)
        entry.values[COST_WALL_NS] += entry.values[COST_CPU_NS] + entry.values[COST_OVERHEAD_NS];
    return entry;
}

static uint64_t cell_of_time(const void *step_ns, uint64_t stamp)
{
    return (stamp * GRID_LEAST_STEP_NS - 1) / *(const uint64_t *)step_ns;
}

void site_add_extras(struct site *site)
{
    site->extras = xmalloc(sizeof *site->extras);
    *site->extras = (struct site_extras){0};
}

void site_open_size_bin(struct site *site, unsigned bin, uint64_t count)
{
    if (!site->allocs) {
        site->size_bin = (uint8_t)bin;
        return;
    }
    struct site_extras *extras = xcalloc(1, sizeof *extras + SIZE_BINS * sizeof(uint64_t));
    *extras = *site_read_extras(site);
    extras->size_counts[site->size_bin] = site->allocs;
    extras->size_counts[bin] = count;
    free(site->extras);
    site->extras = extras;
    site->size_bin = SEVERAL_BINS;
}

void site_open_lifetime_bin(struct site *site, unsigned bin, uint64_t count)
{
    if (!site->frees) {
        site->lifetime_bin = (uint8_t)bin;
        site->frees = count;
        return;
    }
    uint64_t *counts = xcalloc(LIFETIME_BINS, sizeof *counts);
    counts[site->lifetime_bin] = site->frees;
    counts[bin] = count;
    site->lifetime_counts = counts;
    site->lifetime_bin = SEVERAL_BINS;
}

static uint64_t site_key(uint32_t thread, uint32_t stack, enum space space)
{
    return map_pair(thread * SPACES + space, stack);
}

static uint64_t key_of_site(const void *sites, uint32_t index)
{
    const struct site *site = (const struct site *)sites + index;
    return site_key(site->thread, site->stack, site->space);
}

/* The number of sites if there is none with that key, and then the caller appends it. */
static uint32_t intern_site(struct tally *tally, uint64_t key)
{
    return index_table_intern(&tally->sites_by_key,
                              (struct keyed_items){tally->sites.items, key_of_site}, key,
                              (uint32_t)tally->sites.count);
}

uint32_t tally_site(struct tally *tally, uint32_t thread, uint32_t stack, enum space space)
{
    uint32_t index = intern_site(tally, site_key(thread, stack, space));
    if (index == tally->sites.count) {
        VEC_PUSH(tally->sites, (struct site){.thread = thread, .space = space, .stack = stack});
        headroom_add(HEADROOM_PER_SITE);
    }
    return index;
}

static struct time_site *find_time_site(struct tally *tally, uint32_t thread, uint32_t stack)
{
    uint32_t index = number_pair(&tally->time_sites_by_key, thread, stack);
    if (index == tally->time_sites.count) {
        VEC_PUSH(tally->time_sites, (struct time_site){.thread = thread, .stack = stack});
        headroom_add(HEADROOM_PER_SITE);
    }
    return &tally->time_sites.items[index];
}

uint64_t *tally_time_costs(struct tally *tally, uint32_t thread, uint32_t stack, uint64_t time_ns)
{
    struct time_site *site = find_time_site(tally, thread, stack);
    if (time_ns == TALLY_UNTIMED || time_ns < site->stamp * GRID_LEAST_STEP_NS)
        return site->values;
    uint64_t step_ns = grid_detail_step_ns(time_ns);
    struct history_entry entry = time_site_entry(site);
    if (site->stamp)
        history_add(&site->history, &(struct history_kind){TIME_COSTS, cell_of_time, &step_ns},
                    &entry);
    site->stamp = grid_next_ns(time_ns, step_ns) / GRID_LEAST_STEP_NS;
    return site->values;
}

void tally_settle_scan(struct tally *tally)
{
    VEC_EACH (site, tally->sites) {
        if (!tally->is_scanned || site->space != SPACE_HEAP || (!site->live && !site->extras))
            continue;
        struct scan_sums *sums = &site_extras(site)->scanned;
        sums->lost = MIN(sums->lost, site->live);
        sums->lost_direct = MIN(sums->lost_direct, sums->lost);
        sums->lost_by_head = sums->lost ? sums->lost_by_head : 0;
        sums->reachable = site->live - sums->lost;
    }
}

void tally_end(struct tally *tally, struct level tree[SPACES], struct running_timeline *timeline,
               uint64_t time)
{
    tally_settle_scan(tally);
    timeline->bytes_left -= (int64_t)tally->levels[SPACE_HEAP].live;
    VEC_EACH (site, tally->sites) {
        if (!site->live)
            continue;
        site_extras(site)->leaked = site->live;
        site_touch(site, timeline);
        site_shrink(site, site->space, tally, tree, site->live, time);
    }
    index_table_free(&tally->sites_by_key);
}

/* Threads that ran at the same time stay apart if they have tracks, as a track is one at a time. */
bool thread_may_share(const struct thread_tally *sum, const struct thread_tally *thread)
{
    return strcmp(sum->name, thread->name) == 0 && track_follows(&thread->track, &sum->track);
}

void thread_add(struct thread_tally *sum, const struct thread_tally *thread)
{
    sum->count += thread->count;
    VEC_EACH (stop, thread->track.stops)
        track_add(&sum->track, *stop);
}

static uint32_t fold_thread(struct tally *group, const struct thread_tally *thread)
{
    size_t index = 0;
    while (index < group->threads.count && index < MAX_SEPARATE_THREADS &&
           !thread_may_share(&group->threads.items[index], thread))
        index++;
    if (index == group->threads.count) {
        VEC_PUSH(group->threads, (struct thread_tally){.tid = thread->tid, .name = OTHER_THREADS});
        if (index < MAX_SEPARATE_THREADS)
            memcpy(group->threads.items[index].name, thread->name, sizeof thread->name);
    }
    thread_add(&group->threads.items[index], thread);
    return (uint32_t)index;
}

static void add_extras(struct site_extras *sum, const struct site_extras *extras)
{
    sum->leaked += extras->leaked;
    sum->scanned.reachable += extras->scanned.reachable;
    sum->scanned.lost += extras->scanned.lost;
    sum->scanned.lost_direct += extras->scanned.lost_direct;
    sum->scanned.lost_by_head += extras->scanned.lost_by_head;
    sum->allocs_variance += extras->allocs_variance;
    sum->bytes_variance += extras->bytes_variance;
    sum->calls += extras->calls;
    sum->tail_calls += extras->tail_calls;
    sum->reallocs += extras->reallocs;
    sum->realloc_shrinks += extras->realloc_shrinks;
    sum->realloc_bytes += extras->realloc_bytes;
}

static void fold_counts(struct site *sum, const struct site *site,
                        const struct running_timeline *timeline)
{
    struct history_entry present = site_entry(sum), added = site_entry(site);
    if (site->stamp)
        history_merge(&sum->history, &present,
                      &(struct history_kind){SITE_VALUES, cell_of_epoch, timeline},
                      history_open(site->history, &added));
    sum->stamp = present.stamp;
    for (unsigned bin = 0; bin < SIZE_BINS; bin++) {
        uint64_t count = site_sizes_in(site, bin);
        if (count)
            site_count_sizes(sum, bin, count);
        sum->allocs += count;
    }
    for (unsigned bin = 0; bin < LIFETIME_BINS; bin++)
        if (site_lifetimes_in(site, bin))
            site_count_lifetimes(sum, bin, site_lifetimes_in(site, bin));
    sum->bytes += site->bytes;
    sum->temporary += site->temporary;
    sum->spacetime += site->spacetime;
    if (site->extras)
        add_extras(site_extras(sum), site->extras);
}

static void fold_time_sites(struct time_site *sum, const struct time_site *site)
{
    struct history_entry present = time_site_entry(sum), added = time_site_entry(site);
    /* The run has lasted at least half as long as either stamp says. */
    uint64_t step_ns = grid_detail_step_ns(MAX(sum->stamp, site->stamp) * GRID_LEAST_STEP_NS / 2);
    if (site->stamp)
        history_merge(&sum->history, &present,
                      &(struct history_kind){TIME_COSTS, cell_of_time, &step_ns},
                      history_open(site->history, &added));
    sum->stamp = present.stamp;
    for (enum time_cost kind = 0; kind < TIME_COSTS; kind++)
        sum->values[kind] += site->values[kind];
}

static void fold_pages(struct tally *group, const struct tally *member, const uint32_t *sites)
{
    if (member->pages_max_rss <= group->pages_max_rss)
        return;
    group->pages_max_rss = member->pages_max_rss;
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++) {
        group->pages[moment].count = 0;
        VEC_EACH (share, member->pages[moment])
            VEC_PUSH(group->pages[moment], (struct page_share){sites[share->site], share->resident,
                                                               share->pinned, share->pinned_alone});
    }
}

static void free_pages(struct tally *tally)
{
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++)
        VEC_FREE(tally->pages[moment]);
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
        if (member->threads.items[i].count)
            threads[i] = fold_thread(group, &member->threads.items[i]);
    uint32_t *sites = xcalloc(member->sites.count, sizeof *sites);
    VEC_EACH (site, member->sites) {
        uint32_t index = tally_site(group, threads[site->thread], site->stack, site->space);
        struct site *sum = &group->sites.items[index];
        sites[site - member->sites.items] = index;
        fold_counts(sum, site, timeline);
        peak_share_add(&sum->tree_share, site->tree_share, &tree[site->space]);
        if (is_highest[site->space])
            peak_share_add(&sum->own_share, site->own_share, &group->levels[site->space]);
    }
    VEC_EACH (site, member->time_sites)
        fold_time_sites(find_time_site(group, threads[site->thread], site->stack), site);
    earlier_peaks_fold(group, member, sites);
    fold_pages(group, member, sites);
    free(sites);
    free(threads);
}

static void free_site(const struct site *site)
{
    if (site->lifetime_bin == SEVERAL_BINS)
        free(site->lifetime_counts);
    free(site->extras);
    free(site->history);
}

/* Both are of one running tally. */
static void add_site(struct site *sum, struct site *site, const struct level *own,
                     const struct level *tree, const struct running_timeline *timeline)
{
    site_save_shares(sum, own, tree);
    site_save_shares(site, own, tree);
    fold_counts(sum, site, timeline);
    peak_share_add(&sum->tree_share, site->tree_share, tree);
    peak_share_add(&sum->own_share, site->own_share, own);
    sum->live += site->live;
    free_site(site);
}

static void move_time_sites(struct tally *tally, const uint32_t *targets)
{
    size_t count = tally->time_sites.count;
    tally->time_sites.count = 0;
    map_free(&tally->time_sites_by_key);
    for (size_t i = 0; i < count; i++) {
        struct time_site site = tally->time_sites.items[i];
        site.thread = targets[site.thread];
        uint32_t index = number_pair(&tally->time_sites_by_key, site.thread, site.stack);
        if (index == tally->time_sites.count) {
            tally->time_sites.items[tally->time_sites.count++] = site;
        } else {
            fold_time_sites(&tally->time_sites.items[index], &site);
            free(site.history);
            headroom_add(-HEADROOM_PER_SITE);
        }
    }
}

uint32_t *tally_move_sites(struct tally *tally, const uint32_t *targets,
                           const struct level tree[SPACES], const struct running_timeline *timeline)
{
    size_t count = tally->sites.count;
    uint32_t *indexes = xcalloc(count, sizeof *indexes);
    tally->sites.count = 0;
    index_table_free(&tally->sites_by_key);
    for (size_t i = 0; i < count; i++) {
        struct site site = tally->sites.items[i];
        site.thread = targets[site.thread];
        indexes[i] = intern_site(tally, site_key(site.thread, site.stack, site.space));
        if (indexes[i] == tally->sites.count) {
            tally->sites.items[tally->sites.count++] = site;
        } else {
            add_site(&tally->sites.items[indexes[i]], &site, &tally->levels[site.space],
                     &tree[site.space], timeline);
            headroom_add(-HEADROOM_PER_SITE);
        }
    }
    earlier_peaks_move(tally, indexes);
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++)
        VEC_EACH (share, tally->pages[moment])
            share->site = indexes[share->site];
    move_time_sites(tally, targets);
    return indexes;
}

void tally_forget_memory(struct tally *tally)
{
    VEC_EACH (site, tally->sites) {
        free_site(site);
        *site = (struct site){.thread = site->thread, .space = site->space, .stack = site->stack};
    }
    memset(tally->levels, 0, sizeof tally->levels);
    free_pages(tally);
}

void tally_free(struct tally *tally)
{
    headroom_add(-(ptrdiff_t)(tally->sites.count + tally->time_sites.count) * HEADROOM_PER_SITE);
    VEC_EACH (site, tally->sites)
        free_site(site);
    VEC_EACH (site, tally->time_sites)
        free(site->history);
    VEC_FREE(tally->sites);
    VEC_EACH (thread, tally->threads)
        VEC_FREE(thread->track.stops);
    VEC_FREE(tally->threads);
    VEC_FREE(tally->running_threads);
    VEC_FREE(tally->spare_threads);
    VEC_FREE(tally->time_sites);
    map_free(&tally->time_sites_by_key);
    index_table_free(&tally->sites_by_key);
    earlier_peaks_free(tally->earlier);
    free_pages(tally);
    *tally = (struct tally){0};
}
