#include "record/ledger/tally.h"

#include "base/memory.h"

#include <string.h>

enum { MAX_GROUP_THREADS = 128 };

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

uint64_t *tally_sampled(struct tally *tally, uint32_t thread, uint32_t stack)
{
    uint64_t number = map_get(&tally->sampled_by_key, map_pair(thread, stack));
    if (!number) {
        number =
            VEC_PUSH(tally->sampled, (struct sampled_site){.thread = thread, .stack = stack}) + 1;
        map_put(&tally->sampled_by_key, map_pair(thread, stack), number);
    }
    return tally->sampled.items[number - 1].values;
}

void tally_end(struct tally *tally, struct level tree[SPACES], uint64_t time)
{
    VEC_EACH (site, tally->sites) {
        site->leaked = site->live;
        site_shrink(site, &tally->levels[site->space], &tree[site->space], site->live, time);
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

static void fold_counts(struct site *sum, const struct site *site)
{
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
}

static void add_share(struct peak_share *sum, struct peak_share share, const struct level *level)
{
    *sum = (struct peak_share){level->peak, peak_share_bytes(*sum, 0, level) +
                                                peak_share_bytes(share, 0, level)};
}

void tally_fold(struct tally *group, const struct tally *member, const struct level tree[SPACES])
{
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
        fold_counts(sum, site);
        add_share(&sum->tree_share, site->tree_share, &tree[site->space]);
        if (is_highest[site->space])
            add_share(&sum->own_share, site->own_share, &group->levels[site->space]);
    }
    VEC_EACH (site, member->sampled) {
        uint64_t *sums = tally_sampled(group, threads[site->thread], site->stack);
        for (enum sampled kind = 0; kind < SAMPLED_KINDS; kind++)
            sums[kind] += site->values[kind];
    }
    free(threads);
}

void tally_free(struct tally *tally)
{
    VEC_EACH (site, tally->sites)
        free(site->size_counts);
    VEC_FREE(tally->sites);
    VEC_FREE(tally->threads);
    VEC_FREE(tally->sampled);
    map_free(&tally->sampled_by_key);
    map_free(&tally->sites_by_key);
    *tally = (struct tally){0};
}
