/* The recorder's side of wire/stamper.h. It tells each thread how many bytes may go without a
 * stamp, and keeps the ledger's bounds on what that and any races have cost. */
#pragma once

#include "record/drain/stream.h"

/* A zeroed one is new. */
struct pacing {
    uint64_t horizon, tick_time; /* of the latest round */
    double byte_ticks;           /* about the space-time of the whole heap so far */
    unsigned racing_rounds;      /* from the present one on, that may have events of a race */
    unsigned idle_rounds;        /* just before the present one */
    uint64_t busy_streams;       /* in the present round, so far */
};

/* Once the ledger has the round's horizon, and before any ring's head is read. */
void pacing_begin_round(struct pacing *pacing, struct ledger *ledger, struct wire_control *control);

/* At the end of a round, for each image's streams. The image is NULL if it has ended. */
void pacing_review(struct pacing *pacing, struct ledger *ledger, const struct image *image,
                   struct stream *const *streams, size_t count);

/* An image that dies without a word ends no run, so another's may have gone on past its death. */
void pacing_pass_death(struct ledger *ledger, const struct stream *survivor);

void pacing_allow(struct stream *stream, uint32_t bytes);
