/* Looks a few events ahead in a ring and fetches what they will touch. In a large ledger an event
 * misses the cache several times, each miss waiting for the last; here those of many events
 * overlap. It changes nothing, so junk in the ring costs only time. */
#pragma once

#include "record/drain/source.h"

/* A smaller ledger fits in the processor's last cache, and looking ahead costs more than it saves.
 */
static inline bool scout_is_of_use(const struct image *image)
{
    return image->tally.sites.count > 65536 || image->blocks.count > 2000000;
}

/* `events` are the source's next. Returns how many of the `available` bytes it has covered. */
size_t scout_ahead(const struct source *source, const struct ledger *ledger, const uint8_t *events,
                   size_t available);
