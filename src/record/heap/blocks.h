/* The live blocks of one process image, by address. A zeroed one is empty, and it must not move. */
#pragma once

#include "record/heap/zone.h"
#include "wire/event.h"

struct blocks {
    uint64_t count;
    struct zone *zones[WIRE_ZONES]; /* NULL until one has had a block */
    struct coverage coverage;
    size_t sweep_at; /* empty buckets stay until there are this many buckets */
    uint64_t rounds; /* calls of blocks_tidy */
    unsigned cache_count;
};

void blocks_free(struct blocks *blocks);

/* Fits memory and caches to the recent use. Call it after every so many events. */
void blocks_tidy(struct blocks *blocks);

/* `sites` gives the new number for each old one, which is no higher. */
void blocks_renumber(struct blocks *blocks, const uint32_t *sites);

/* In no particular order. The second visits those of 8 KiB and more, and few others. */
void blocks_visit(const struct blocks *blocks, block_visitor *visit, void *context);
void blocks_visit_large(const struct blocks *blocks, block_visitor *visit, void *context);

/* Whoever changes a zone directly also keeps `count` right. */
static inline struct zone *blocks_zone(struct blocks *blocks, uint64_t address)
{
    struct zone **zone = &blocks->zones[wire_zone(address)];
    return *zone ? *zone : (*zone = zone_create(&blocks->coverage));
}

/* For threads that work at the same time, each with a lease that is above `expired`. Gives a zone
 * that exists to the first that asks for it, and NULL to the others. */
struct zone *blocks_lease_zone(struct blocks *blocks, uint64_t address, uint64_t lease,
                               uint64_t expired);

/* Removes the block at `address`. False if there is none. */
bool blocks_take(struct blocks *blocks, uint64_t address, struct block *block);

/* False, with nothing changed, if there is a block at `address` already. */
bool blocks_put(struct blocks *blocks, uint64_t address, struct block block);
