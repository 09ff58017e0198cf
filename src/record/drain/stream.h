/* One ring, and what its events mean. Nothing in a ring is trusted: each value is read once and
 * checked before it is used as a size or an index. */
#pragma once

#include "record/drain/requests.h"
#include "record/heap/ledger.h"
#include "record/heap/ring_stack.h"

/* A stack that the ring has remembered. */
struct known_stack_copy {
    uint64_t valid_for; /* 1 more than the image's unloads when `site` was looked up; or 0 */
    uint32_t site;
    struct ring_stack ring_stack; /* a depth of 0 is none */
};

struct stream {
    struct ring_reader reader;
    struct image *image;
    uint32_t thread; /* in the image's tally; PROFILE_NONE until the ring has told */
    struct ring_stack ring_stack;
    struct known_stack_copy *known; /* KNOWN_SLOTS of them, once one is remembered */
    uint64_t prefetched;            /* the position up to which events have been prefetched */
    size_t buffer_pages;            /* that its writer is known to have touched */
    size_t bytes_read;              /* of events; the drain clears this */
    bool is_damaged;                /* it held junk, and all that follows is dropped */
    bool wants_last_reading;        /* the image's `ending` has changed; the drain clears this */

    uint64_t replaced; /* bytes that its next allocation replaces, or LEDGER_NO_BLOCK */
    uint64_t pool;     /* the id that it last named */
    struct requests *requests;
    uint32_t slot; /* of the ring, in the channel */

    /* Between the two halves of an mremap. */
    mapping_list remapped;
    struct mapping remap_origin; /* empty if the old address was unknown */
};

void stream_init(struct stream *stream, struct wire_ring *ring, struct image *image,
                 struct requests *requests);
void stream_free(struct stream *stream);

#define STREAM_EMPTY UINT64_MAX

/* Events are merged in order of rank: by time, and on a tie what gives memory up comes first. */
static inline uint64_t rank_of(uint64_t ticks, bool obtains)
{
    return ticks << 1 | obtains;
}

/* Looks for new events. */
void stream_refresh(struct stream *stream, struct ledger *ledger);

/* The rank of the next event, or STREAM_EMPTY. One stamped after `latest` is junk. */
uint64_t stream_next_rank(struct stream *stream, struct ledger *ledger, uint64_t latest);

/* Applies the next event, which must exist, and those after it up to rank `limit`. Stops early at
 * an ending or a jitdump, and often enough for a waiting writer to be let go. */
void stream_apply(struct stream *stream, struct ledger *ledger, uint64_t limit);

/* Applies a union wire_metadata of `size` bytes, still in the ring. False for junk. */
bool metadata_apply(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                    const void *bytes, size_t size);

/* The same for an event that has only a value. */
bool metadata_apply_value(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                          uint64_t value);

/* A WIRE_SAMPLE, WIRE_OVERHEAD or WIRE_UNSAMPLED, once the stream has its stack. */
void samples_apply(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                   uint64_t value, uint64_t size);

/* A smaller ledger fits in the processor's cache, where prefetching costs more than it saves. */
static inline bool prefetch_pays_off(const struct image *image)
{
    return image->tally.sites.count > 65536 || image->blocks.count > 2000000;
}

/* `events` are the stream's next. Returns how many of the `available` bytes it has covered. */
size_t prefetch_events(const struct stream *stream, const struct ledger *ledger,
                       const uint8_t *events, size_t available);
