/* One ring, and what its events mean. Nothing in a ring is trusted: each value is read once and
 * checked before it is used as a size or an index. */
#pragma once

#include "record/drain/requests.h"
#include "record/ledger/ledger.h"
#include "record/ledger/trail.h"

/* A stack that the ring has remembered. */
struct known_trail {
    uint64_t valid_for; /* 1 more than the image's unloads when `site` was looked up; or 0 */
    uint32_t site;
    struct trail trail; /* a depth of 0 is none */
};

struct source {
    struct ring_reader reader;
    struct image *image;
    uint32_t thread; /* in the image's tally; PROFILE_NONE until the ring has told */
    struct trail trail;
    struct known_trail *known; /* KNOWN_SLOTS of them, once one is remembered */
    uint64_t scouted;          /* the position up to which the scout has looked */
    size_t bytes_read;         /* of events; the drain clears this */
    bool is_damaged;           /* it held junk, and all that follows is dropped */
    bool wants_farewell;       /* the image's `ending` has changed; the drain clears this */

    uint64_t
        replaced;  /* the size of the block that its next allocation replaces, or LEDGER_NO_BLOCK */
    uint64_t pool; /* the id that it last named */
    struct requests *requests;

    /* Between the two halves of an mremap. */
    mapping_list remapped;
    struct mapping remap_origin; /* empty if the old address was unknown */
};

void source_init(struct source *source, struct wire_ring *ring, struct image *image,
                 struct requests *requests);
void source_free(struct source *source);

#define SOURCE_EMPTY UINT64_MAX

/* Events are merged in order of rank: by time, and on a tie what gives memory up comes first. */
static inline uint64_t rank_of(uint64_t ticks, bool obtains)
{
    return ticks << 1 | obtains;
}

/* Looks for new events. */
void source_refresh(struct source *source, struct ledger *ledger);

/* The rank of the next event, or SOURCE_EMPTY. One stamped after `latest` is junk. */
uint64_t source_next_rank(struct source *source, struct ledger *ledger, uint64_t latest);

/* Applies the next event, which must exist, and those after it up to rank `limit`. Stops early at
 * a farewell or a jitdump, and often enough for a waiting writer to be let go. */
void source_apply(struct source *source, struct ledger *ledger, uint64_t limit);
