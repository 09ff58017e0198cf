/* All that is known of a recording. Only the draining thread touches it.
 * Times are ticks since the recording began, and never go back. */
#pragma once

#include "record/ledger/concerns.h"
#include "record/ledger/image.h"
#include "record/ledger/pauses.h"
#include "record/ledger/pools.h"
#include "record/ledger/roster.h"
#include "record/ledger/stacks.h"
#include "record/settings.h"
#include "record/system/clock.h"

/* Figures of the tree's heap, in bytes. */
struct heap_figures {
    uint64_t allocated, freed, live;
};

/* Calls `reached`, right after the event that takes any figure to its limit, until it raises that.
 * It may take a snapshot. */
struct trigger {
    struct heap_figures limits;
    void (*reached)(struct trigger *trigger, struct heap_figures figures);
};

struct ledger {
    uint64_t now;
    struct running_timeline timeline;
    struct level tree[SPACES];
    struct trigger *trigger; /* or NULL */
    uint64_t lifetime_limits[LIFETIME_BINS];
    uint8_t lifetime_bins[64]; /* by a lifetime's leading zeros: its bin, or the one before */
    struct clock clock;
    struct stacks stacks;
    struct roster roster;
    struct concerns concerns;
    struct pool_names pool_names;
    struct pauses pauses;   /* any thread may ask these */
    uint64_t paused_cpu_ns; /* that timers sampled */
    uint64_t heap_samples, lost_events;
    const char *agent_path;
    struct record_settings settings; /* the heap alone, unless they are set */
};

void ledger_init(struct ledger *ledger, const struct clock *clock, const char *agent_path);
void ledger_free(struct ledger *ledger);

/* Measures the clock again, and what depends on it. */
void ledger_calibrate(struct ledger *ledger);

uint64_t lifetime_limit_ns(unsigned bin);

/* Moves on to a time, if that is later, and returns the time of the timeline's next point. Call
 * again before applying an event of that time. */
uint64_t ledger_advance(struct ledger *ledger, uint64_t time);

static inline void ledger_mark(struct ledger *ledger, const char *name)
{
    timeline_mark(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now, name);
}

/* Looks at the timeline's axis of bytes and at the trigger. Call it after changing the trigger. */
void ledger_pass_bytes(struct ledger *ledger);

static inline void ledger_count_traffic(struct ledger *ledger, uint64_t bytes)
{
    if (__builtin_expect((ledger->timeline.bytes_left -= (int64_t)bytes) <= 0, 0))
        ledger_pass_bytes(ledger);
}

/* The block stands for `count` of them, and its size for all of theirs. */
static inline __attribute__((always_inline)) void
ledger_count_frees(struct ledger *ledger, struct image *image, uint64_t address, struct block block,
                   uint64_t count)
{
    struct site *site = &image->tally.sites.items[block.site];
    site_touch(site, &ledger->timeline);
    site_shrink(site, SPACE_HEAP, &image->tally, ledger->tree, block.size, ledger->now);

    uint64_t lifetime = ledger->now - block.born;
    unsigned bin = ledger->lifetime_bins[__builtin_clzll(lifetime | 1)];
    site->lifetime_counts[bin + (lifetime > ledger->lifetime_limits[bin])] += count;
    site->temporary += image->tally.threads.items[site->thread].last_block == address ? count : 0;
    ledger_count_traffic(ledger, block.size);
}

#define LEDGER_NO_BLOCK UINT64_MAX

/* Returns the block's size, or LEDGER_NO_BLOCK. */
static inline __attribute__((always_inline)) uint64_t
ledger_release(struct ledger *ledger, struct image *image, uint64_t address)
{
    struct block block;
    if (!blocks_take(&image->blocks, address, &block)) {
        image->unknown_frees++;
        return LEDGER_NO_BLOCK;
    }
    ledger_count_frees(ledger, image, address, block, 1);
    return block.size;
}

/* For an address that already has a block, whose free was missed. */
void ledger_replace(struct ledger *ledger, struct image *image, uint64_t address,
                    struct block block);

static inline __attribute__((always_inline)) void ledger_allocate(struct ledger *ledger,
                                                                  struct image *image,
                                                                  uint32_t site_index,
                                                                  uint64_t address, uint64_t size)
{
    struct block block = {size, ledger->now, site_index};
    if (__builtin_expect(!blocks_put(&image->blocks, address, block), 0))
        ledger_replace(ledger, image, address, block);

    struct site *site = &image->tally.sites.items[site_index];
    site_touch(site, &ledger->timeline);
    site_grow(site, SPACE_HEAP, &image->tally, ledger->tree, size, ledger->now);
    unsigned bin = size_bin(size);
    if (site->size_counts)
        site->size_counts[bin]++;
    else if (bin != site->first_size_bin)
        site_count_sizes(site, bin, 1);
    site->allocs++;
    site->bytes += size;
    image->tally.threads.items[site->thread].last_block = address;
    ledger->timeline.allocs++;
    ledger_count_traffic(ledger, size);
}

/* realloc in a program with threads. The old block counts until the move ends, which
 * returns as ledger_release does. */
void ledger_begin_move(struct image *image, uint32_t thread, uint64_t address);
uint64_t ledger_end_move(struct ledger *ledger, struct image *image, uint32_t thread,
                         uint64_t address, bool succeeded);

/* Replaces whatever was in the range. */
void ledger_map(struct ledger *ledger, struct image *image, struct mapping mapping);

/* Appends what was in the range to `pieces`. */
void ledger_unmap(struct ledger *ledger, struct image *image, uint64_t start, uint64_t end,
                  mapping_list *pieces);

/* Turns what is of one kind in the range of `change` into its kind and site. */
void ledger_protect(struct ledger *ledger, struct image *image, enum mapping_kind from,
                    struct mapping change);

/* cairn_pause and cairn_resume. */
void ledger_pause(struct ledger *ledger, struct image *image);
void ledger_resume(struct ledger *ledger, struct image *image);

/* Adds what an image's own events show to have been missed. */
void ledger_note_concerns(const struct image *image, struct concerns *concerns);
