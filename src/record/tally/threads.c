/* The threads of a tally whose image is running. */
#include "record/tally/tally.h"

#include "base/memory.h"

#include <stdio.h>

enum {
    NOTABLE_PARTS = 100, /* a thread with one of these, of any total, keeps its row */
    /* What folding gains and costs, in sites. */
    SITES_PER_THREAD = 64,
    BLOCKS_PER_SITE = 8,
    LEAST_GAIN = 1024 * SITES_PER_THREAD,
};

static struct running_thread *find_thread(const struct tally *tally, uint32_t tid)
{
    for (size_t i = tally->running_threads.count; i--;)
        if (tally->running_threads.items[i].tid == tid)
            return &tally->running_threads.items[i];
    return NULL;
}

uint32_t tally_begin_thread(struct tally *tally, uint32_t tid, const char *name)
{
    uint32_t index = tally->spare_threads.count
                         ? tally->spare_threads.items[--tally->spare_threads.count]
                         : (uint32_t)VEC_PUSH(tally->threads, (struct thread_tally){0});
    struct thread_tally *thread = &tally->threads.items[index];
    *thread = (struct thread_tally){.tid = tid, .count = 1};
    snprintf(thread->name, sizeof thread->name, "%s", name);
    VEC_PUSH(tally->running_threads, (struct running_thread){tid, index});
    return index;
}

uint32_t tally_join_thread(struct tally *tally, uint32_t tid, const char *name)
{
    const struct running_thread *running = find_thread(tally, tid);
    return running ? running->index : tally_begin_thread(tally, tid, name);
}

void tally_name_thread(struct tally *tally, uint32_t tid, const char *name)
{
    const struct running_thread *running = find_thread(tally, tid);
    if (!running)
        return;
    struct thread_tally *thread = &tally->threads.items[running->index];
    snprintf(thread->name, sizeof thread->name, "%s", name);
}

void tally_end_thread(struct tally *tally, uint32_t tid, const char *name)
{
    struct running_thread *running = find_thread(tally, tid);
    if (!running)
        return;
    tally_name_thread(tally, tid, name);
    tally->threads.items[running->index].has_ended = true;
    tally->newly_ended += running->index >= MAX_SEPARATE_THREADS;
    VEC_SWAP_REMOVE(tally->running_threads, running - tally->running_threads.items);
}

bool tally_should_fold_threads(const struct tally *tally, uint64_t block_count)
{
    size_t size = tally->sites.count + tally->time_sites.count;
    return tally->newly_ended &&
           tally->newly_ended * SITES_PER_THREAD + size - tally->folded_size >=
               LEAST_GAIN + (size + block_count / BLOCKS_PER_SITE) / 2;
}

enum total {
    TOTAL_PEAK,
    TOTAL_LIVE,
    TOTAL_ALLOCS,
    TOTAL_BYTES,
    TOTAL_OTHER_MEMORY,
    TOTAL_CALLS,
    TOTAL_FIRST_TIME,
    TOTALS = TOTAL_FIRST_TIME + TIME_COSTS
};

typedef uint64_t thread_totals[TOTALS];

/* By thread, and then those of all. */
static thread_totals *sum_threads(const struct tally *tally)
{
    thread_totals *totals = xcalloc(tally->threads.count + 1, sizeof *totals);
    VEC_EACH (site, tally->sites) {
        uint64_t *own = totals[site->thread];
        uint64_t at_peak =
            peak_share_bytes(site->own_share, site->live, &tally->levels[site->space]);
        own[site->space == SPACE_HEAP ? TOTAL_PEAK : TOTAL_OTHER_MEMORY] += at_peak;
        own[site->space == SPACE_HEAP ? TOTAL_LIVE : TOTAL_OTHER_MEMORY] += site->live;
        own[TOTAL_ALLOCS] += site->allocs;
        own[TOTAL_BYTES] += site->bytes;
        own[TOTAL_CALLS] += site_read_extras(site)->calls;
    }
    VEC_EACH (site, tally->time_sites)
        for (enum time_cost kind = 0; kind < TIME_COSTS; kind++)
            totals[site->thread][TOTAL_FIRST_TIME + kind] += site->values[kind];
    for (size_t thread = 0; thread < tally->threads.count; thread++)
        for (enum total total = 0; total < TOTALS; total++)
            totals[tally->threads.count][total] += totals[thread][total];
    return totals;
}

static bool is_notable(const thread_totals own, const thread_totals all)
{
    for (enum total total = 0; total < TOTALS; total++)
        if (own[total] > all[total] / NOTABLE_PARTS)
            return true;
    return false;
}

typedef VEC(uint32_t) thread_list;

/* Returns the thread whose row it now shares, which may be itself. The last takes any name. */
static uint32_t share_row(struct tally *tally, thread_list *shared, uint32_t index)
{
    struct thread_tally *threads = tally->threads.items, *thread = &threads[index];
    size_t at = 0;
    while (at < shared->count && strcmp(threads[shared->items[at]].name, OTHER_THREADS) != 0 &&
           !thread_may_share(&threads[shared->items[at]], thread))
        at++;
    if (at == shared->count) {
        thread->is_shared = true;
        if (VEC_PUSH(*shared, index) == MAX_SEPARATE_THREADS)
            strcpy(thread->name, OTHER_THREADS);
        return index;
    }
    thread_add(&threads[shared->items[at]], thread);
    VEC_FREE(thread->track.stops);
    *thread = (struct thread_tally){0};
    VEC_PUSH(tally->spare_threads, index);
    return shared->items[at];
}

static thread_list list_shared(const struct tally *tally)
{
    thread_list shared = {0};
    for (int is_others = 0; is_others <= 1; is_others++)
        for (uint32_t i = 0; i < tally->threads.count; i++)
            if (tally->threads.items[i].is_shared &&
                (strcmp(tally->threads.items[i].name, OTHER_THREADS) == 0) == is_others)
                VEC_PUSH(shared, i);
    return shared;
}

uint32_t *tally_fold_threads(struct tally *tally, const struct level tree[SPACES],
                             const struct running_timeline *timeline)
{
    size_t count = tally->threads.count;
    thread_totals *totals = sum_threads(tally);
    thread_list shared = list_shared(tally);
    uint32_t *targets = xcalloc(count, sizeof *targets);
    for (uint32_t i = 0; i < count; i++) {
        const struct thread_tally *thread = &tally->threads.items[i];
        bool stays = i < MAX_SEPARATE_THREADS || !thread->has_ended || thread->is_shared ||
                     is_notable(totals[i], totals[count]);
        targets[i] = stays ? i : share_row(tally, &shared, i);
    }
    uint32_t *sites = tally_move_sites(tally, targets, tree, timeline);
    tally->newly_ended = 0;
    tally->folded_size = tally->sites.count + tally->time_sites.count;
    free(targets);
    VEC_FREE(shared);
    free(totals);
    return sites;
}

void tally_bound_threads(struct tally *tally)
{
    static const struct level no_memory[SPACES];
    static const struct running_timeline no_timeline;
    if (tally_should_fold_threads(tally, 0))
        free(tally_fold_threads(tally, no_memory, &no_timeline));
}
