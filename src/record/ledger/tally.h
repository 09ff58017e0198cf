/* The totals of one process image, or of several folded together, per thread and stack.
 * Times are ticks since the recording began. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <stdbool.h>

/* Kinds of memory, each with a peak of its own. */
enum space { SPACE_HEAP, SPACE_MAPPED, SPACE_FILES, SPACES };

struct level {
    uint64_t live, peak;
    uint64_t peak_time;
};

/* What a site held at a level's peak. A new peak touches no site: one that has not changed since
 * still holds that amount, and it saves it on its first change. A peak's height names it. */
struct peak_share {
    uint64_t peak, bytes;
};

enum {
    SIZE_BINS = 32,    /* up to 8 bytes, up to 16, and so on */
    LIFETIME_BINS = 9, /* up to 1 µs, up to 10 µs, and so on */
};

struct site {
    uint64_t live;
    struct peak_share tree_share, own_share;
    uint32_t thread;
    uint8_t space;
    uint8_t first_size_bin; /* holds the allocations that the other bins do not */
    __uint128_t spacetime;  /* byte-ticks: size × time, added at a free and taken off at a birth */
    uint64_t allocs, bytes;
    uint64_t *size_counts; /* SIZE_BINS of them; NULL while all sizes are in one bin */
    uint64_t temporary;
    uint64_t lifetime_counts[LIFETIME_BINS];
    uint64_t leaked;
    uint32_t stack;
};

enum sampled { SAMPLED_CPU_NS, SAMPLED_COUNT, SAMPLED_OVERHEAD_NS, SAMPLED_FAULTS, SAMPLED_KINDS };

struct sampled_site {
    uint32_t thread, stack;
    uint64_t values[SAMPLED_KINDS];
};

struct thread_tally {
    uint64_t last_block; /* the address of its latest allocation */
    uint32_t tid;
    uint64_t count;
    char name[16];
};

struct tally {
    struct level levels[SPACES];
    VEC(struct site) sites;
    VEC(struct thread_tally) threads;
    struct map sites_by_key;
    VEC(struct sampled_site) sampled;
    struct map sampled_by_key;
};

static inline uint64_t peak_share_bytes(struct peak_share share, uint64_t live,
                                        const struct level *level)
{
    return share.peak == level->peak ? share.bytes : live;
}

static inline void site_save_shares(struct site *site, const struct level *own,
                                    const struct level *tree)
{
    site->tree_share =
        (struct peak_share){tree->peak, peak_share_bytes(site->tree_share, site->live, tree)};
    site->own_share =
        (struct peak_share){own->peak, peak_share_bytes(site->own_share, site->live, own)};
}

static inline void level_raise(struct level *level, uint64_t bytes, uint64_t time)
{
    level->live += bytes;
    if (level->live > level->peak) {
        level->peak = level->live;
        level->peak_time = time;
    }
}

static inline void site_grow(struct site *site, struct level *own, struct level *tree,
                             uint64_t bytes, uint64_t time)
{
    site_save_shares(site, own, tree);
    site->live += bytes;
    site->spacetime -= (__uint128_t)bytes * time;
    level_raise(own, bytes, time);
    level_raise(tree, bytes, time);
}

static inline void site_shrink(struct site *site, struct level *own, struct level *tree,
                               uint64_t bytes, uint64_t time)
{
    site_save_shares(site, own, tree);
    site->live -= bytes;
    site->spacetime += (__uint128_t)bytes * time;
    own->live -= bytes;
    tree->live -= bytes;
}

static inline unsigned size_bin(uint64_t size)
{
    unsigned bin = 61 - (unsigned)__builtin_clzll((size - (size > 0)) | 7);
    return bin < SIZE_BINS ? bin : SIZE_BINS - 1;
}

/* Counts sizes in a bin; `allocs` is raised afterwards. */
void site_count_sizes(struct site *site, unsigned bin, uint64_t count);

uint64_t site_sizes_in(const struct site *site, unsigned bin);

/* The index of a site, which is added if it is new. */
uint32_t tally_site(struct tally *tally, uint32_t thread, uint32_t stack, enum space space);

/* The values of a sampled site, which is added if it is new. They move on the next call. */
uint64_t *tally_sampled(struct tally *tally, uint32_t thread, uint32_t stack);

/* What is still live leaks, and leaves the tree's levels. */
void tally_end(struct tally *tally, struct level tree[SPACES], uint64_t time);

/* Adds an ended tally to a group, whose own peaks are those of its highest member. */
void tally_fold(struct tally *group, const struct tally *member, const struct level tree[SPACES]);

void tally_free(struct tally *tally);
