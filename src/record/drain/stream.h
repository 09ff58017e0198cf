/* One ring, and what its events mean. Nothing in a ring is trusted: each value is read once and
 * checked before it is used as a size or an index. */
#pragma once

#include "record/drain/requests.h"
#include "record/heap/journal.h"
#include "record/heap/ledger.h"
#include "record/heap/ring_stack.h"
#include "unwind/known_stacks.h"

/* The stacks that the ring has remembered. */
struct remembered_stacks {
    uint64_t unloads;            /* the image's, when the sites were looked up */
    uint32_t sites[KNOWN_SLOTS]; /* PROFILE_NONE if one is to be looked up again */
    struct remembered_stack {
        uint32_t depth, capacity;
        uint64_t addresses[];
    } * stacks[KNOWN_SLOTS];
};

struct stream {
    struct ring_reader reader;
    struct image *image;
    uint32_t thread; /* in the image's tally; PROFILE_NONE until the ring has told */
    struct ring_stack ring_stack;
    struct remembered_stacks *known; /* NULL until there is one */

    uint64_t rank, time;  /* of its latest stamp */
    uint8_t unused_stamp; /* its kind, while its event has yet to be applied; or 0 */
    uint64_t timed_from;  /* the time from which short-lived blocks have had stamps at both ends */
    uint32_t dither;
    struct unstamped unstamped;
    struct journal *ahead; /* what a lane has digested, until it is settled; or NULL */
    bool has_used_heap;    /* the drain clears this */
    bool has_been_busy;

    uint64_t prefetched;     /* the position up to which events have been prefetched */
    size_t buffer_pages;     /* that its writer is known to have touched */
    size_t bytes_read;       /* of events; the drain clears this */
    bool is_damaged;         /* it held junk, and all that follows is dropped */
    bool wants_last_reading; /* the image's `ending` has changed; the drain clears this */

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

/* Looks for new events. */
void stream_refresh(struct stream *stream, struct ledger *ledger);

/* The rank of the next event, or STREAM_EMPTY. One stamped after `latest` is junk. */
uint64_t stream_next_rank(struct stream *stream, struct ledger *ledger, uint64_t latest);

struct digest;
struct lanes;

/* Applies events up to rank `limit`. Stops early at an ending or a jitdump, and often enough for a
 * waiting writer to be let go. The digest must be alone. */
void stream_apply(struct stream *stream, struct ledger *ledger, struct digest *digest,
                  struct lanes *lanes, uint64_t limit);

/* Takes what a digest has counted apart from its journal. */
void stream_take_digest(struct stream *stream, struct digest *digest);

/* Settles what the stream has ahead, up to a rank. */
void stream_settle(struct stream *stream, struct ledger *ledger, uint64_t limit);

static inline void stream_advance(struct stream *stream, size_t bytes)
{
    stream->reader.position += bytes;
    stream->bytes_read += bytes;
}

/* Changes the ring's stack as a call says. Returns the event's size, or 0 for junk. */
static inline size_t stream_read_stack(struct stream *stream, const struct wire_call *call,
                                       size_t available)
{
    if (available < sizeof *call)
        return 0;
    uint32_t shared = READ_ONCE(call->shared), fresh = READ_ONCE(call->fresh);
    size_t bytes = sizeof *call + (size_t)fresh * sizeof *call->frames;
    if (bytes > available || shared > stream->ring_stack.depth ||
        (size_t)shared + fresh > UNWIND_MAX_DEPTH + 1)
        return 0;
    ring_stack_update(&stream->ring_stack, shared, call->frames, fresh);
    return bytes;
}

/* A WIRE_REMEMBER. False for junk. */
bool stream_remember(struct stream *stream, uint64_t slot);

/* For when its remembered stacks may have come to mean other sites. */
void stream_forget_sites(struct stream *stream);

/* For the site of each allocation. */
static inline void stream_count_realloc(struct stream *stream, struct site *site, uint64_t size)
{
    if (__builtin_expect(stream->replaced == LEDGER_NO_BLOCK, 1))
        return;
    struct site_extras *extras = site_extras(site);
    extras->reallocs++;
    extras->realloc_shrinks += size < stream->replaced;
    extras->realloc_bytes += stream->replaced;
    stream->replaced = LEDGER_NO_BLOCK;
}

/* Applies a union wire_metadata of `size` bytes, still in the ring. False for junk. */
bool metadata_apply(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                    const void *bytes, size_t size);

/* The same for an event that has only a value. */
bool metadata_apply_value(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                          uint64_t value);

/* A WIRE_LOCK_HOLDER, once the stream has its stack. */
void samples_pass_holder_on(const struct stream *stream, struct ledger *ledger, uint64_t serial,
                            uint32_t tid);

/* A WIRE_SAMPLE, WIRE_OVERHEAD or WIRE_UNSAMPLED, once the stream has its stack. */
void samples_apply(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                   uint64_t value, uint64_t size);

/* A smaller ledger fits in the processor's cache, where prefetching costs more than it saves. */
static inline bool prefetch_pays_off(const struct image *image)
{
    return image->tally.sites.count > 65536 || image->blocks.count > 2000000;
}

/* `events` are the stream's next, and `zones` those that it may touch. Returns how many of the
 * `available` bytes it has covered. */
size_t prefetch_events(const struct stream *stream, const struct ledger *ledger,
                       struct zone *const *zones, const uint8_t *events, size_t available);

/* Prefetches if it has not done so for the stream's next `events`. Returns the offset of the last
 * event that is covered, or `most` if that is lower. */
size_t prefetch_ahead(struct stream *stream, const struct ledger *ledger, struct zone *const *zones,
                      const uint8_t *events, size_t available, size_t most);
