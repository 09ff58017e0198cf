#include "record/heap/blocks.h"

#include <stdatomic.h>

enum {
    FIRST_SWEEP = 4096,
    FREES_FOR_CACHE = 2 * BLOCK_CACHE_ENTRIES,
    MAX_CACHES = 128,
    ROUNDS_PER_REVIEW = 8,
    REVIEWS_PER_RESET = 1024, /* then the caches go, and the zones that are busy by now get them */
};

#define EACH_ZONE(zone, blocks)                                                                    \
    for (struct zone *const *next_ = (blocks)->zones, *zone; next_ < (blocks)->zones + WIRE_ZONES; \
         next_++)                                                                                  \
        if ((zone = *next_))

void blocks_free(struct blocks *blocks)
{
    EACH_ZONE (zone, blocks)
        zone_destroy(zone);
    footprint_free(&blocks->coverage.footprint);
    *blocks = (struct blocks){0};
}

/* Keeps memory in step with the live blocks where an allocator never returns to an address. */
static void sweep(struct blocks *blocks)
{
    size_t count = 0;
    EACH_ZONE (zone, blocks)
        count += zone_sweep(zone);
    blocks->coverage.bucket_count = count;
    blocks->sweep_at = 2 * count;
}

static void review_caches(struct blocks *blocks, bool resets)
{
    EACH_ZONE (zone, blocks) {
        if (resets) {
            zone_drop_cache(zone);
            zone->bucket_frees = blocks->cache_count = 0;
        } else if (!zone->cache_mask && zone->bucket_frees >= FREES_FOR_CACHE &&
                   blocks->cache_count < MAX_CACHES) {
            zone_add_cache(zone);
            blocks->cache_count++;
        }
    }
}

void blocks_tidy(struct blocks *blocks)
{
    if (blocks->coverage.bucket_count >= blocks->sweep_at + FIRST_SWEEP)
        sweep(blocks);
    if (++blocks->rounds % ROUNDS_PER_REVIEW == 0)
        review_caches(blocks, blocks->rounds / ROUNDS_PER_REVIEW % REVIEWS_PER_RESET == 0);
}

void blocks_renumber(struct blocks *blocks, const uint32_t *sites)
{
    EACH_ZONE (zone, blocks)
        zone_renumber(zone, sites);
}

void blocks_visit(const struct blocks *blocks, block_visitor *visit, void *context)
{
    EACH_ZONE (zone, blocks)
        zone_visit(zone, visit, context);
}

void blocks_visit_large(const struct blocks *blocks, block_visitor *visit, void *context)
{
    EACH_ZONE (zone, blocks)
        zone_visit_large(zone, visit, context);
}

struct zone *blocks_lease_zone(struct blocks *blocks, uint64_t address, uint64_t lease,
                               uint64_t expired)
{
    struct zone *zone = blocks->zones[wire_zone(address)];
    uint64_t old = zone ? zone->lease : UINT64_MAX;
    return old <= expired && atomic_compare_exchange_strong(&zone->lease, &old, lease) ? zone
                                                                                       : NULL;
}

bool blocks_take(struct blocks *blocks, uint64_t address, struct block *block)
{
    struct zone *zone = blocks->zones[wire_zone(address)];
    bool is_there = zone && zone_take(zone, address, block);
    blocks->count -= is_there;
    return is_there;
}

bool blocks_put(struct blocks *blocks, uint64_t address, struct block block)
{
    bool is_new = zone_put(blocks_zone(blocks, address), address, block);
    blocks->count += is_new;
    return is_new;
}
