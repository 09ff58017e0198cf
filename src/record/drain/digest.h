/* The loop that takes nearly all events: it applies a ring's allocations and frees to the blocks
 * and the sites, and leaves the levels to a journal. */
#pragma once

#include "record/drain/stream.h"

enum { DIGEST_BYTES = 8 << 10 }; /* of a ring, in one call */

/* A digest and its work space. It is either alone, or ahead: then others work beside it, and it
 * stops at whatever is not its thread's own. A zeroed one is alone. */
struct digest {
    struct journal journal;
    uint64_t lease, expired_lease;  /* both 0 if it is alone */
    struct zone *zones[WIRE_ZONES]; /* that it has leased */
    pthread_mutex_t *site_lock;     /* for adding a site beside the others */
    uint64_t size_limit;            /* it takes only smaller blocks */
    bool prefetches;
    uint64_t last_block;    /* its thread's */
    uint64_t unknown_frees; /* its user adds these to the image's */
    struct run runs[DIGEST_BYTES / sizeof(struct wire_event) + 3];
};

enum digest_end {
    DIGEST_MORE,    /* it stopped only to keep its work small */
    DIGEST_DONE,    /* the ring is empty, or its next stamp is beyond the limit */
    DIGEST_REFUSED, /* the next event is not for it */
};

/* The stream must have a thread. */
void digest_begin(struct digest *digest, struct stream *stream, struct ledger *ledger);

/* Takes events up to rank `limit`, and moves the stream past them. One that is alone also stops
 * right after the event that uses up the timeline's `bytes_left`. */
enum digest_end digest_events(struct digest *digest, struct stream *stream, struct ledger *ledger,
                              uint64_t limit);
