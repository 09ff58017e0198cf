/* All that is known of a recording. Only the draining thread touches it, but for what its lanes do
 * while it waits for them. Times are ticks since the recording began, and never go back.
 *
 * The functions here apply one event at a time. Most allocations and frees take a quicker way, with
 * the same result: record/drain/digest.h. */
#pragma once

#include "record/code/stacks.h"
#include "record/common/clock.h"
#include "record/common/lock_inquiry.h"
#include "record/common/pauses.h"
#include "record/common/pending_notes.h"
#include "record/common/settings.h"
#include "record/heap/image.h"
#include "record/heap/lineage.h"
#include "record/patch/plan_server.h"

enum { MAX_POOL_NAMES = SPACES - SPACE_FIRST_POOL };

/* The names of the programs' pools. The last takes in all further ones. A zeroed one is empty. */
struct pool_names {
    char *names[MAX_POOL_NAMES];
    uint32_t hashes[MAX_POOL_NAMES];
    unsigned count;
};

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
    uint64_t horizon;       /* up to which the present round applies events */
    unsigned open_journals; /* while there are any, the sites are ahead of the levels */
    struct running_timeline timeline;
    struct level tree[SPACES];
    struct level earlier_tree[SPACES]; /* see tally/earlier_peaks.h */
    bool has_intervals;
    struct trigger *trigger; /* or NULL */
    uint64_t lifetime_limits[LIFETIME_BINS];
    uint8_t lifetime_bins[64];  /* by a lifetime's leading zeros: its bin, or the one before */
    uint64_t race_margin_bytes; /* the most by which racing threads may have moved any peak */
    double spacetime_margin;    /* byte-ticks, at most, from the events that had no stamp */
    struct clock clock;
    struct stacks stacks;
    struct process_table processes;
    struct lineage lineage;
    struct pending_notes notes;
    struct pool_names pool_names;
    struct plan_server plan_server;
    struct plan_shelf *plans;  /* in the control block; or NULL */
    struct call_counts *calls; /* NULL unless they are counted; the collector owns it */
    struct pauses pauses;      /* any thread may ask these */
    uint64_t paused_cpu_ns;    /* by timers */
    uint64_t agent_faults;     /* the agents' page faults, at the least */
    struct lock_inquiry lock_inquiry;
    uint64_t heap_samples, lost_events;
    struct record_settings settings; /* the heap alone, unless they are set */
};

void ledger_init(struct ledger *ledger, const struct clock *clock);
void ledger_free(struct ledger *ledger);

/* Measures the clock again, and what depends on it. */
void ledger_calibrate(struct ledger *ledger);

uint64_t lifetime_limit_ns(unsigned bin);

/* Moves on to a time, if that is later, and returns the time of the timeline's next point. Call
 * again before applying an event of that time. */
uint64_t ledger_advance(struct ledger *ledger, uint64_t time);

static inline uint64_t ledger_now_ns(const struct ledger *ledger)
{
    return clock_to_ns(&ledger->clock, ledger->now);
}

static inline void ledger_mark(struct ledger *ledger, const char *name)
{
    timeline_mark(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now, name);
}

/* Call before a space shrinks. The sites are ahead of the levels while a journal is open. */
static inline void ledger_before_fall(struct ledger *ledger, enum space space)
{
    if (!ledger->open_journals)
        timeline_before_fall(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now, space);
}

/* Forgets the memory of the running images, and sets the trigger. No image may have ended. */
void ledger_begin_heap(struct ledger *ledger, struct trigger *trigger);

/* Checks the timeline's axis of bytes and the trigger. Call it after changing the trigger. */
void ledger_pass_bytes(struct ledger *ledger);

static inline void ledger_count_traffic(struct ledger *ledger, uint64_t bytes)
{
    if (__builtin_expect((ledger->timeline.bytes_left -= (int64_t)bytes) <= 0, 0))
        ledger_pass_bytes(ledger);
}

/* Another ring's time may be a little ahead, so `born` may be the later of the two. */
static inline unsigned ledger_lifetime_bin(const struct ledger *ledger, uint64_t born, uint64_t now)
{
    /* It may have been rounded down. From the middle of its step, it errs both ways alike. */
    born = born - born % BLOCK_TIME_STEP + BLOCK_TIME_STEP / 2;
    uint64_t lifetime = now > born ? now - born : 0;
    unsigned bin = ledger->lifetime_bins[__builtin_clzll(lifetime | 1)];
    return bin + (lifetime > ledger->lifetime_limits[bin]);
}

/* The block stands for `count` of them, and its size for all of theirs. */
void ledger_count_frees(struct ledger *ledger, struct image *image, uint64_t address,
                        struct block block, uint64_t count);

#define LEDGER_NO_BLOCK UINT64_MAX

/* Returns the block's size, or LEDGER_NO_BLOCK. */
uint64_t ledger_release(struct ledger *ledger, struct image *image, uint64_t address);

/* Releases the block that starts in the range, if there is one. */
void ledger_release_within(struct ledger *ledger, struct image *image, uint64_t start,
                           uint64_t size);

/* For an address that already has a block, whose free was missed. */
void ledger_replace(struct ledger *ledger, struct image *image, uint64_t address,
                    struct block block);

void ledger_allocate(struct ledger *ledger, struct image *image, uint32_t site_index,
                     uint64_t address, uint64_t size);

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

/* As tally_fold_threads, for all that refers to the image's sites. */
uint32_t *ledger_fold_threads(struct ledger *ledger, struct image *image);

/* cairn_pause and cairn_resume. */
void ledger_pause(struct ledger *ledger, struct image *image);
void ledger_resume(struct ledger *ledger, struct image *image);

/* Adds what an image's own events show to have been missed. */
void image_add_notes(const struct image *image, struct pending_notes *notes);

/* The same for a sampled heap, where a block stands for others too. */
void weights_allocate(struct ledger *ledger, struct image *image, uint32_t site, uint64_t address,
                      uint64_t size);

/* For a block that has been taken out of the image's. */
void weights_count_free(struct ledger *ledger, struct image *image, uint64_t address,
                        struct block block);

void weights_release(struct ledger *ledger, struct image *image, uint64_t address);

/* Recounts a running image's totals from its live blocks, and the tree's from its images. This
 * takes time in proportion to the blocks. Without checks it does nothing. */
void ledger_check(const struct ledger *ledger, const struct image *image);

/* The space of a pool's id. With a name, it is added if it is new. */
enum space pool_names_find(struct pool_names *names, uint64_t id, const char *name);
void pool_names_free(struct pool_names *names);

void pools_allocate(struct ledger *ledger, struct image *image, uint64_t id, uint32_t site,
                    uint64_t address, uint64_t size);
void pools_release(struct ledger *ledger, struct image *image, uint64_t id, uint64_t address);
void pools_renumber(struct image *image, const uint32_t *sites);
void pools_reset(struct ledger *ledger, struct image *image, uint64_t id);
