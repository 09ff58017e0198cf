/* The live blocks of one zone of addresses (wire/event.h). One thread at a time may change a zone,
 * while others change other zones.
 *
 * Blocks that are close in memory are used close in time, so each page of the heap has a bucket of
 * its own, at 11 bytes a block. A block that does not fit that form goes to a hash table. And where
 * addresses are soon used again, a cache in front of the buckets spares the search. */
#pragma once

#include "base/map.h"
#include "record/common/cpu.h"
#include "record/heap/footprint.h"

#include <pthread.h>
#include <stdbool.h>

struct block {
    uint64_t size;
    uint64_t born; /* ticks since the recording began; buckets round down to BLOCK_TIME_STEP */
    uint32_t site;
    bool is_last; /* of a thread that has ended. Such a block is never in a bucket */
};

enum {
    BLOCK_TIME_STEP = 256,
    BLOCK_FILTER_SIZE = 2048,
    BLOCK_RECENT_REGIONS = 64,
    BLOCK_PAGE_BITS = 12,
    BLOCK_REGION_BITS = 21,
    BLOCK_PAGES_PER_REGION = 1 << (BLOCK_REGION_BITS - BLOCK_PAGE_BITS),
    BLOCK_CACHE_ENTRIES = 1 << 15,
};

/* Plain words, since compilers access bit-fields in pieces that stall on store forwarding. */
struct packed_block {
    /* From the top: 44 bits of time in steps, 13 of size, 6 of the site, and the one bit of the
     * address that the key leaves out. */
    uint64_t fields;
    uint16_t site_low;
} __attribute__((packed));

/* From the top: 12 bits of count, 4 that give the capacity as a power of two, and a pointer to that
 * many one-byte keys, which are address bits 4 to 11, followed by as many blocks. */
typedef uint64_t bucket;

#define BUCKET_ONE_BLOCK ((bucket)1 << 52)

/* All that the zone has at an address: a block, or the knowledge that there is none. */
struct cached_block {
    uint64_t key;    /* from the top: 48 bits of address, whether there is a block, and its size */
    uint64_t fields; /* 44 bits of time in steps, and 20 of the site */
};

/* What the zones of an image have covered together. */
struct coverage {
    pthread_mutex_t lock;
    struct footprint footprint;         /* of all blocks ever put, give or take two pages */
    uint64_t spread_bytes, spread_time; /* its size and the time, when it last grew notably */
    size_t bucket_count;
};

struct zone {
    struct cached_block *cache;
    uint32_t cache_mask;   /* 0 while the cache is `empty_cache` */
    uint32_t bucket_frees; /* since its owner cleared this */
    struct recent_region {
        uint64_t last_address; /* 0 if there is none */
        bucket *buckets;
    } recent[BLOCK_RECENT_REGIONS]; /* of `regions`, whose probes are hard to predict */
    struct map regions; /* address >> BLOCK_REGION_BITS → bucket[BLOCK_PAGES_PER_REGION] */
    struct map others;  /* address → struct block * */
    struct coverage *coverage;
    struct cached_block empty_cache;
    _Atomic uint64_t lease;                   /* see blocks_lease_zone */
    uint32_t other_counts[BLOCK_FILTER_SIZE]; /* of `others`, by the low bits of their page */
};

struct zone *zone_create(struct coverage *coverage);
void zone_destroy(struct zone *zone);

void zone_add_cache(struct zone *zone);

/* Moves the cache's blocks to their buckets, and frees it. */
void zone_drop_cache(struct zone *zone);

/* Frees the empty buckets, and returns how many are left. */
size_t zone_sweep(struct zone *zone);

typedef void block_visitor(void *context, uint64_t address, struct block block);

/* These are as in blocks.h. */
void zone_renumber(struct zone *zone, const uint32_t *sites);
void zone_visit(const struct zone *zone, block_visitor *visit, void *context);
void zone_visit_large(const struct zone *zone, block_visitor *visit, void *context);

/* The slow paths of the functions below. */
bucket *zone_find_bucket(struct zone *zone, uint64_t address);
bucket *zone_make_room(struct zone *zone, uint64_t address, uint64_t time);
void zone_put_other(struct zone *zone, uint64_t address, struct block block);
bool zone_take_other(struct zone *zone, uint64_t address, struct block *block);
void zone_evict(struct zone *zone, const struct cached_block *cached);

static inline size_t bucket_count(bucket page)
{
    return page / BUCKET_ONE_BLOCK;
}

static inline size_t bucket_capacity(bucket page)
{
    return ((size_t)1 << (page >> 48 & 15)) & ~(size_t)1; /* a zero word has none */
}

static inline uint8_t *bucket_keys(bucket page)
{
    return (uint8_t *)(uintptr_t)(page << 16 >> 16);
}

static inline struct packed_block *bucket_blocks(bucket page)
{
    return (struct packed_block *)(bucket_keys(page) + bucket_capacity(page));
}

static inline struct recent_region *zone_recent(struct zone *zone, uint64_t address)
{
    return &zone->recent[(address >> BLOCK_REGION_BITS) % BLOCK_RECENT_REGIONS];
}

/* The last aligned address in the region. A misaligned address gives one that matches none. */
static inline uint64_t region_last_address(uint64_t address)
{
    return address | (((uint64_t)1 << BLOCK_REGION_BITS) - 8);
}

static inline bucket *region_bucket(bucket *buckets, uint64_t address)
{
    return &buckets[(address >> BLOCK_PAGE_BITS) % BLOCK_PAGES_PER_REGION];
}

/* NULL if there is none, or the address cannot be in one. */
static inline bucket *zone_bucket(struct zone *zone, uint64_t address)
{
    const struct recent_region *recent = zone_recent(zone, address);
    if (__builtin_expect(recent->last_address != region_last_address(address), 0))
        return zone_find_bucket(zone, address);
    bucket *slot = region_bucket(recent->buckets, address);
    if (!slot)
        __builtin_unreachable();
    return slot;
}

/* The block's index, or -1. No branch depends on where it is among 64. */
static inline __attribute__((always_inline)) ptrdiff_t bucket_find(bucket page, uint64_t address)
{
    key_vector wanted = spread_key((uint8_t)(address >> 4));
    const uint8_t *keys = bucket_keys(page);
    size_t count = bucket_count(page);
    for (size_t first = 0; first < count; first += 64) {
        size_t left = count - first;
        uint64_t matches = match_keys(keys + first, wanted) |
                           (uint64_t)match_keys(keys + first + (size_t)(left > 32) * 32, wanted)
                               << 32;
        matches &= UINT64_MAX >> (left < 64 ? 64 - left : 0);
        for (; matches; matches &= matches - 1) {
            size_t index = first + (size_t)__builtin_ctzll(matches);
            if (__builtin_expect(((bucket_blocks(page)[index].fields ^ address >> 3) & 1) == 0, 1))
                return (ptrdiff_t)index;
        }
    }
    return -1;
}

/* Nearly every look-up there would miss, at the cost of a mispredicted probe. */
static inline uint32_t *zone_filter(struct zone *zone, uint64_t address)
{
    return &zone->other_counts[(address >> BLOCK_PAGE_BITS) % BLOCK_FILTER_SIZE];
}

static inline struct block block_unpack(const struct packed_block *packed)
{
    uint64_t fields = packed->fields;
    return (struct block){fields >> 7 & 0x1fff, (fields >> 20) * BLOCK_TIME_STEP,
                          (uint32_t)(fields >> 1 & 0x3f) << 16 | packed->site_low, false};
}

/* glibc's blocks are at least 32 bytes apart, so those of one megabyte never collide. */
static inline struct cached_block *zone_cached(const struct zone *zone, uint64_t address)
{
    return &zone->cache[address >> 5 & zone->cache_mask];
}

enum { CACHED_IS_LIVE = 1 << 15 };

static inline bool cached_block_is(const struct cached_block *cached, uint64_t address,
                                   bool is_live)
{
    return cached->key >> 15 == (address << 1 | is_live);
}

static inline struct block cached_block_unpack(const struct cached_block *cached)
{
    return (struct block){cached->key & 0x1fff, (cached->fields >> 20) * BLOCK_TIME_STEP,
                          cached->fields & 0xfffff, false};
}

/* Whether a bucket can hold it, if that has so many bits for the site. */
static inline bool block_is_packable(struct block block, unsigned site_bits)
{
    return !(block.size >> 13 | block.born / BLOCK_TIME_STEP >> 44 | block.site >> site_bits |
             block.is_last);
}

/* Removes the block at `address`. False if there is none. */
static inline __attribute__((always_inline)) bool zone_take(struct zone *zone, uint64_t address,
                                                            struct block *block)
{
    struct cached_block *cached = zone_cached(zone, address);
    if (__builtin_expect(cached_block_is(cached, address, true), 1)) {
        *block = cached_block_unpack(cached);
        cached->key = address << 16;
        return true;
    }
    bucket *slot = zone_bucket(zone, address), page = slot ? *slot : 0;
    ptrdiff_t index = bucket_find(page, address);
    if (__builtin_expect(index < 0, 0)) {
        struct block other; /* so that the caller's can stay in registers */
        if (!zone_take_other(zone, address, &other))
            return false;
        *block = other;
        return true;
    }
    struct packed_block *packed = bucket_blocks(page);
    *block = block_unpack(&packed[index]);
    size_t last = bucket_count(page) - 1;
    packed[index] = packed[last];
    bucket_keys(page)[index] = bucket_keys(page)[last];
    *slot = page - BUCKET_ONE_BLOCK;
    zone->bucket_frees++;
    if (zone->cache_mask && !(address >> 48)) {
        if (cached->key & CACHED_IS_LIVE)
            zone_evict(zone, cached);
        cached->key = address << 16;
    }
    return true;
}

/* For a packable block at an aligned address that has none. `slot` is its bucket's, or NULL. */
static inline __attribute__((always_inline)) void
zone_put_packed(struct zone *zone, bucket *slot, uint64_t address, struct block block)
{
    bucket page = slot ? *slot : 0;
    if (__builtin_expect(bucket_count(page) == bucket_capacity(page), 0))
        page = *(slot = zone_make_room(zone, address, block.born));
    size_t index = bucket_count(page);
    bucket_keys(page)[index] = (uint8_t)(address >> 4);
    bucket_blocks(page)[index] =
        (struct packed_block){block.born / BLOCK_TIME_STEP << 20 | block.size << 7 |
                                  (block.site >> 16) << 1 | (address >> 3 & 1),
                              (uint16_t)block.site};
    *slot = page + BUCKET_ONE_BLOCK;
}

/* False, with nothing changed, if there is a block at `address` already. */
static inline __attribute__((always_inline)) bool zone_put(struct zone *zone, uint64_t address,
                                                           struct block block)
{
    struct cached_block *cached = zone_cached(zone, address);
    if (__builtin_expect(cached_block_is(cached, address, false), 1)) {
        if (__builtin_expect(block_is_packable(block, 20), 1)) {
            cached->key = address << 16 | CACHED_IS_LIVE | block.size;
            cached->fields = block.born / BLOCK_TIME_STEP << 20 | block.site;
            return true;
        }
        cached->key = 0;
    }
    bucket *slot = zone_bucket(zone, address);
    if (__builtin_expect(cached_block_is(cached, address, true) ||
                             bucket_find(slot ? *slot : 0, address) >= 0 ||
                             (*zone_filter(zone, address) && map_get(&zone->others, address)),
                         0))
        return false;
    if (__builtin_expect(address % 8 == 0 && block_is_packable(block, 22), 1))
        zone_put_packed(zone, slot, address, block);
    else
        zone_put_other(zone, address, block);
    return true;
}
