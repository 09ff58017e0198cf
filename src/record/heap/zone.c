#include "record/heap/zone.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Four blocks take more than the 32 bytes that a search reads at once. */
enum { FIRST_CAPACITY_BITS = 2 };

/* A block in a bucket may reach two pages beyond the one on which it starts. */
enum { PAGE_BYTES = 1 << BLOCK_PAGE_BITS, BUCKET_REACH = 3 * PAGE_BYTES };

struct zone *zone_create(struct coverage *coverage)
{
    struct zone *zone = xcalloc(1, sizeof *zone);
    zone->cache = &zone->empty_cache;
    zone->coverage = coverage;
    return zone;
}

#define EACH_CACHED(cached, zone)                                \
    for (struct cached_block *cached = (zone)->cache;            \
         cached <= (zone)->cache + (zone)->cache_mask; cached++) \
        if (cached->key & CACHED_IS_LIVE)

void zone_evict(struct zone *zone, const struct cached_block *cached)
{
    uint64_t address = cached->key >> 16;
    zone_put_packed(zone, zone_bucket(zone, address), address, cached_block_unpack(cached));
}

static void replace_cache(struct zone *zone, struct cached_block *cache, uint32_t mask)
{
    EACH_CACHED (cached, zone)
        zone_evict(zone, cached);
    if (zone->cache_mask)
        free(zone->cache);
    zone->empty_cache.key = 0;
    zone->cache = cache;
    zone->cache_mask = mask;
}

void zone_add_cache(struct zone *zone)
{
    replace_cache(zone, xcalloc(BLOCK_CACHE_ENTRIES, sizeof *zone->cache), BLOCK_CACHE_ENTRIES - 1);
}

void zone_drop_cache(struct zone *zone)
{
    replace_cache(zone, &zone->empty_cache, 0);
}

/* Frees a region's empty buckets, and returns how many are left. */
static size_t sweep_region(bucket *region)
{
    size_t left = 0;
    for (bucket *page = region; page < region + BLOCK_PAGES_PER_REGION; page++) {
        if (bucket_count(*page)) {
            left++;
        } else {
            free(bucket_keys(*page));
            *page = 0;
        }
    }
    return left;
}

size_t zone_sweep(struct zone *zone)
{
    struct map kept = {0};
    size_t count = 0;
    MAP_EACH (entry, zone->regions) {
        bucket *region = (bucket *)(uintptr_t)entry->value;
        size_t left = sweep_region(region);
        count += left;
        if (left)
            map_put(&kept, entry->key, entry->value);
        else
            free(region);
    }
    map_free(&zone->regions);
    memset(zone->recent, 0, sizeof zone->recent);
    zone->regions = kept;
    return count;
}

bucket *zone_find_bucket(struct zone *zone, uint64_t address)
{
    bucket *region = map_get_pointer(&zone->regions, address >> BLOCK_REGION_BITS);
    if (!region || address % 8)
        return NULL;
    *zone_recent(zone, address) = (struct recent_region){region_last_address(address), region};
    return region_bucket(region, address);
}

static void cover(struct coverage *coverage, struct address_range range, uint64_t time,
                  bool is_bucket)
{
    pthread_mutex_lock(&coverage->lock);
    coverage->bucket_count += is_bucket;
    footprint_add(&coverage->footprint, range.start, range.end);
    if (coverage->footprint.bytes > coverage->spread_bytes + coverage->spread_bytes / 16) {
        coverage->spread_bytes = coverage->footprint.bytes;
        coverage->spread_time = time;
    }
    pthread_mutex_unlock(&coverage->lock);
}

bucket *zone_make_room(struct zone *zone, uint64_t address, uint64_t time)
{
    bucket *slot;
    while (!(slot = zone_bucket(zone, address)))
        map_put(&zone->regions, address >> BLOCK_REGION_BITS,
                (uintptr_t)xcalloc(BLOCK_PAGES_PER_REGION, sizeof *slot));

    bucket old = *slot;
    size_t count = bucket_count(old);
    uint64_t capacity_bits = old ? (uint64_t)__builtin_ctzll(count) + 1 : FIRST_CAPACITY_BITS;
    *slot = count * BUCKET_ONE_BLOCK | capacity_bits << 48 |
            (uintptr_t)xmalloc((1 + sizeof(struct packed_block)) << capacity_bits);
    if (old) {
        memcpy(bucket_keys(*slot), bucket_keys(old), count);
        memcpy(bucket_blocks(*slot), bucket_blocks(old), count * sizeof(struct packed_block));
        free(bucket_keys(old));
    } else {
        uint64_t page = address - address % PAGE_BYTES;
        cover(zone->coverage, (struct address_range){page, page + BUCKET_REACH}, time, true);
    }
    return slot;
}

void zone_put_other(struct zone *zone, uint64_t address, struct block block)
{
    struct block *copy = xmalloc(sizeof *copy);
    *copy = block;
    map_put(&zone->others, address, (uintptr_t)copy);
    ++*zone_filter(zone, address);
    cover(zone->coverage, (struct address_range){address, address + block.size}, block.born, false);
}

bool zone_take_other(struct zone *zone, uint64_t address, struct block *block)
{
    struct block *found = (struct block *)(uintptr_t)map_remove(&zone->others, address);
    if (!found)
        return false;
    *block = *found;
    free(found);
    --*zone_filter(zone, address);
    return true;
}

void zone_visit_large(const struct zone *zone, block_visitor *visit, void *context)
{
    MAP_EACH (entry, zone->others)
        visit(context, entry->key, *(const struct block *)(uintptr_t)entry->value);
}

void zone_visit(const struct zone *zone, block_visitor *visit, void *context)
{
    MAP_EACH (entry, zone->regions) {
        const bucket *region = (const bucket *)(uintptr_t)entry->value;
        for (uint64_t page = 0; page < BLOCK_PAGES_PER_REGION; page++) {
            uint64_t start = entry->key << BLOCK_REGION_BITS | page << BLOCK_PAGE_BITS;
            const uint8_t *keys = bucket_keys(region[page]);
            for (size_t i = 0; i < bucket_count(region[page]); i++) {
                const struct packed_block *packed = &bucket_blocks(region[page])[i];
                visit(context, start | keys[i] << 4 | (packed->fields & 1) << 3,
                      block_unpack(packed));
            }
        }
    }
    EACH_CACHED (cached, zone)
        visit(context, cached->key >> 16, cached_block_unpack(cached));
    zone_visit_large(zone, visit, context);
}

static void renumber_bucket(bucket page, const uint32_t *sites)
{
    for (size_t i = 0; i < bucket_count(page); i++) {
        struct packed_block *packed = &bucket_blocks(page)[i];
        uint32_t site = sites[block_unpack(packed).site];
        packed->fields = (packed->fields & ~(uint64_t)0x7e) | (site >> 16) << 1;
        packed->site_low = (uint16_t)site;
    }
}

void zone_renumber(struct zone *zone, const uint32_t *sites)
{
    EACH_CACHED (cached, zone)
        cached->fields = cached->fields >> 20 << 20 | sites[cached_block_unpack(cached).site];
    MAP_EACH (entry, zone->regions)
        for (size_t page = 0; page < BLOCK_PAGES_PER_REGION; page++)
            renumber_bucket(((const bucket *)(uintptr_t)entry->value)[page], sites);
    MAP_EACH (entry, zone->others) {
        struct block *block = (struct block *)(uintptr_t)entry->value;
        block->site = sites[block->site];
    }
}

void zone_destroy(struct zone *zone)
{
    MAP_EACH (entry, zone->regions) {
        bucket *region = (bucket *)(uintptr_t)entry->value;
        for (size_t page = 0; page < BLOCK_PAGES_PER_REGION; page++)
            free(bucket_keys(region[page]));
        free(region);
    }
    MAP_EACH (entry, zone->others)
        free((void *)(uintptr_t)entry->value);
    map_free(&zone->regions);
    map_free(&zone->others);
    if (zone->cache_mask)
        free(zone->cache);
    free(zone);
}
