/* The totals of one process image, or of several folded together, per thread and stack.
 * Times are ticks since the recording began. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "profile/profile.h"
#include "profile/size_bins.h"
#include "record/common/index_table.h"
#include "record/timeline/timeline.h"
#include "scan/scan.h"

#include <stdbool.h>

/* What a site held at a level's peak. A new peak touches no site: one that has not changed since
 * still holds that amount, and it saves it on its first change. A peak's height names it. */
struct peak_share {
    uint64_t peak, bytes;
};

enum {
    LIFETIME_BINS = 9, /* up to 1 µs, up to 10 µs, and so on */
};

/* In place of a bin, for a site that has counts in more than one. */
enum { SEVERAL_BINS = 0xff };

/* What few sites need. */
struct site_extras {
    uint64_t leaked;
    struct scan_sums scanned;
    uint64_t reallocs, realloc_bytes; /* allocations that replaced a block, and that block's size */
    uint64_t realloc_shrinks;
    uint64_t calls, tail_calls; /* of the function in which the stack ends; see record/counts */
    double allocs_variance, bytes_variance; /* where the heap is sampled */
    uint64_t size_counts[];                 /* SIZE_BINS of them, if the sizes are in several */
};

/* Most of the recorder's memory is these. */
struct site {
    uint64_t live;
    struct peak_share tree_share, own_share;
    /* Byte-ticks: size × time, added at a free and taken off at a birth. */
    __uint128_t spacetime __attribute__((packed, aligned(8)));
    uint64_t stamp : 40; /* the timeline's epoch at its latest change */
    uint8_t space;
    uint8_t size_bin, lifetime_bin; /* that hold all of its allocations, and all of its frees */
    uint64_t allocs, bytes, temporary;
    union {
        uint64_t frees;            /* while one bin holds them */
        uint64_t *lifetime_counts; /* otherwise, LIFETIME_BINS of them */
    };
    struct site_extras *extras; /* NULL while they are all 0 */
    struct history *history;
    uint32_t thread : 24;
    /* Of its recent blocks that were timed and fell in the first two lifetime bins, the share in
     * the second: from 1 for none to 255 for all. 0 if there have been no such blocks. */
    uint8_t second_bin_share;
    uint32_t stack;
};

/* A site's figures in its history. Space-time is split so that each part adds up by itself. */
enum {
    SITE_LIVE,
    SITE_ALLOCS,
    SITE_BYTES,
    SITE_TEMPORARY,
    SITE_SPACETIME_HIGH,
    SITE_SPACETIME_LOW,
    SITE_VALUES
};

enum { SPACETIME_LOW_BITS = 48 };

enum time_cost {
    COST_CPU_NS,
    COST_SAMPLES,
    COST_OVERHEAD_NS,
    COST_FAULTS,
    COST_WALL_NS, /* that no CPU sample stands for */
    COST_CONTENTION_NS,
    TIME_COSTS
};

struct time_site {
    uint32_t thread, stack;
    uint64_t values[TIME_COSTS];
    uint64_t stamp; /* the detailed point after its latest change, in GRID_LEAST_STEP_NS */
    struct history *history;
};

#define OTHER_THREADS "(others)"

struct thread_tally {
    uint64_t last_block; /* the address of its latest allocation */
    uint32_t tid;
    uint64_t count; /* 0: the entry is spare */
    bool has_ended, is_shared;
    char name[16];
    struct track track; /* where wall time found it */
};

struct running_thread {
    uint32_t tid;
    uint32_t index; /* among the tally's threads */
};

/* What a site had when the pages were counted. */
struct page_share {
    uint32_t site;
    uint64_t resident, pinned, pinned_alone;
};

/* Several may be of one site. */
typedef VEC(struct page_share) page_shares;

struct tally {
    struct level levels[SPACES];
    uint32_t number; /* by which the tree's levels name it */
    bool is_scanned; /* at its end, or for a snapshot that is being taken */
    VEC(struct site) sites;
    VEC(struct thread_tally) threads;
    VEC(struct running_thread) running_threads;
    VEC(uint32_t) spare_threads; /* entries whose threads were folded into others */
    size_t newly_ended,
        folded_size; /* threads since the last folding, and the sites that it left */
    struct index_table sites_by_key;
    VEC(struct time_site) time_sites;
    struct map time_sites_by_key;
    struct earlier_peaks *earlier; /* NULL until an interval ends */
    page_shares pages[PAGE_MOMENTS];
    uint64_t pages_max_rss; /* of the process that those are of; a group has its highest one's */
};

static inline uint64_t peak_share_bytes(struct peak_share share, uint64_t live,
                                        const struct level *level)
{
    return share.peak == level->peak ? share.bytes : live;
}

/* For shares that have been saved, or of sites that hold nothing. */
static inline void peak_share_add(struct peak_share *sum, struct peak_share share,
                                  const struct level *level)
{
    *sum = (struct peak_share){level->peak, peak_share_bytes(*sum, 0, level) +
                                                peak_share_bytes(share, 0, level)};
}

static inline void site_save_shares(struct site *site, const struct level *own,
                                    const struct level *tree)
{
    site->tree_share =
        (struct peak_share){tree->peak, peak_share_bytes(site->tree_share, site->live, tree)};
    site->own_share =
        (struct peak_share){own->peak, peak_share_bytes(site->own_share, site->live, own)};
}

struct history_entry site_entry(const struct site *site);

/* Its wall time takes in its time on a CPU, unless that is untimed and so of no known thread. */
struct history_entry time_site_entry(const struct time_site *site);

/* Byte-ticks up to a time before the next entry's changes. */
static inline __uint128_t site_entry_spacetime(const struct history_entry *entry, uint64_t time)
{
    return ((__uint128_t)entry->values[SITE_SPACETIME_HIGH] << SPACETIME_LOW_BITS) +
           (__uint128_t)entry->values[SITE_SPACETIME_LOW] +
           (__uint128_t)entry->values[SITE_LIVE] * time;
}

void site_begin_epoch(struct site *site, const struct running_timeline *timeline);

/* Call before any of its figures changes. */
static inline void site_touch(struct site *site, const struct running_timeline *timeline)
{
    if (__builtin_expect(site->stamp != timeline->epoch, 0))
        site_begin_epoch(site, timeline);
}

/* These two leave the levels to the caller, who has saved the site's shares. */
static inline void site_add(struct site *site, uint64_t bytes, uint64_t time)
{
    site->live += bytes;
    site->spacetime -= (__uint128_t)bytes * time;
}

static inline void site_remove(struct site *site, uint64_t bytes, uint64_t time)
{
    site->live -= bytes;
    site->spacetime += (__uint128_t)bytes * time;
}

/* `space` is the site's. */
static inline void site_grow(struct site *site, enum space space, struct tally *tally,
                             struct level tree[SPACES], uint64_t bytes, uint64_t time)
{
    site_save_shares(site, &tally->levels[space], &tree[space]);
    site_add(site, bytes, time);
    level_raise(&tally->levels[space], bytes, time, &site->stack, &tally->number);
    level_raise(&tree[space], bytes, time, &site->stack, &tally->number);
}

static inline void site_shrink(struct site *site, enum space space, struct tally *tally,
                               struct level tree[SPACES], uint64_t bytes, uint64_t time)
{
    site_save_shares(site, &tally->levels[space], &tree[space]);
    site_remove(site, bytes, time);
    tally->levels[space].live -= bytes;
    tree[space].live -= bytes;
}

/* The slow paths of the next three. */
void site_add_extras(struct site *site);
void site_open_size_bin(struct site *site, unsigned bin, uint64_t count);
void site_open_lifetime_bin(struct site *site, unsigned bin, uint64_t count);

/* For changing them. They move when a size is counted. */
static inline struct site_extras *site_extras(struct site *site)
{
    if (!site->extras)
        site_add_extras(site);
    return site->extras;
}

/* `allocs` is raised afterwards. */
static inline void site_count_sizes(struct site *site, unsigned bin, uint64_t count)
{
    if (site->size_bin == SEVERAL_BINS)
        site->extras->size_counts[bin] += count;
    else if (bin != site->size_bin)
        site_open_size_bin(site, bin, count);
}

static inline void site_count_allocation(struct site *site, uint64_t size)
{
    site_count_sizes(site, size_bin(size), 1);
    site->allocs++;
    site->bytes += size;
}

static inline void site_count_lifetimes(struct site *site, unsigned bin, uint64_t count)
{
    if (site->lifetime_bin == SEVERAL_BINS)
        site->lifetime_counts[bin] += count;
    else if (bin == site->lifetime_bin)
        site->frees += count;
    else
        site_open_lifetime_bin(site, bin, count);
}

static inline const struct site_extras *site_read_extras(const struct site *site)
{
    static const struct site_extras none;
    return site->extras ? site->extras : &none;
}

static inline uint64_t site_sizes_in(const struct site *site, unsigned bin)
{
    if (site->size_bin == SEVERAL_BINS)
        return site->extras->size_counts[bin];
    return bin == site->size_bin ? site->allocs : 0;
}

static inline uint64_t site_lifetimes_in(const struct site *site, unsigned bin)
{
    if (site->lifetime_bin == SEVERAL_BINS)
        return site->lifetime_counts[bin];
    return bin == site->lifetime_bin ? site->frees : 0;
}

/* The index of a site, which is added if it is new. */
uint32_t tally_site(struct tally *tally, uint32_t thread, uint32_t stack, enum space space);

/* For what is known to have happened, but not when. Such a site takes no other time. */
#define TALLY_UNTIMED UINT64_MAX

/* The values of a time site, which is added if it is new, for adding what happened at a time in
 * nanoseconds since the recording began. They move on the next call. */
uint64_t *tally_time_costs(struct tally *tally, uint32_t thread, uint32_t stack, uint64_t time_ns);

/* Threads may have run on since the scan. What they have allocated meanwhile counts as reachable.
 */
void tally_settle_scan(struct tally *tally);

/* What is still live leaks, and leaves the tree's levels. No site may be added after this. */
void tally_end(struct tally *tally, struct level tree[SPACES], struct running_timeline *timeline,
               uint64_t time);

/* Adds an ended tally to a group, whose own peaks are those of its highest member. */
void tally_fold(struct tally *group, const struct tally *member, const struct level tree[SPACES],
                const struct running_timeline *timeline);

/* For tally_fold_threads. Moves each thread's sites to the thread that `targets` gives. */
uint32_t *tally_move_sites(struct tally *tally, const uint32_t *targets,
                           const struct level tree[SPACES],
                           const struct running_timeline *timeline);

/* Whether two threads' totals may be added up under one name. */
bool thread_may_share(const struct thread_tally *sum, const struct thread_tally *thread);
void thread_add(struct thread_tally *sum, const struct thread_tally *thread);

static inline bool tally_is_empty(const struct tally *tally)
{
    return !tally->sites.count && !tally->time_sites.count;
}

/* Sets all figures of memory to 0. */
void tally_forget_memory(struct tally *tally);

void tally_free(struct tally *tally);

/* Each gives the thread's index in the tally. The second begins it only if it is not running. */
uint32_t tally_begin_thread(struct tally *tally, uint32_t tid, const char *name);
uint32_t tally_join_thread(struct tally *tally, uint32_t tid, const char *name);

void tally_name_thread(struct tally *tally, uint32_t tid, const char *name);
void tally_end_thread(struct tally *tally, uint32_t tid, const char *name);

/* So many threads of an image always keep their rows, and so many more rows are shared by name. */
enum { MAX_SEPARATE_THREADS = 128 };

/* Whether enough threads have ended to be worth the work, which grows with the image's blocks. */
bool tally_should_fold_threads(const struct tally *tally, uint64_t block_count);

/* Lets later threads that have ended, and have under 1% of every total, share rows. So memory does
 * not grow with the length of a run. Returns each site's new index, for the caller to free. */
uint32_t *tally_fold_threads(struct tally *tally, const struct level tree[SPACES],
                             const struct running_timeline *timeline);

/* Both of those, for a tally that has only time sites. */
void tally_bound_threads(struct tally *tally);
