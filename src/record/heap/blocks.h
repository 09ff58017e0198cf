/* The live blocks of one process image, by address.
 *
 * Blocks that are close in memory are used close in time, so each page of the heap has a bucket of
 * its own, at 11 bytes a block. A block that does not fit that form goes to a hash table. */
#pragma once

#include "base/map.h"
#include "record/common/cpu.h"
#include "record/heap/footprint.h"

#include <stdbool.h>

struct block {
    uint64_t size;
    uint64_t born; /* ticks since the recording began; buckets round down to BLOCK_TIME_STEP */
    uint32_t site;
    bool is_last; /* of a thread that has ended. Such a block is never in a bucket */
};

enum {
    BLOCK_TIME_STEP = 256,
    BLOCK_FILTER_SIZE = 4096,
    BLOCK_RECENT_REGIONS = 256,
    BLOCK_PAGE_BITS = 12,
    BLOCK_REGION_BITS = 21,
    BLOCK_PAGES_PER_REGION = 1 << (BLOCK_REGION_BITS - BLOCK_PAGE_BITS),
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

struct blocks {
    struct map regions; /* address >> BLOCK_REGION_BITS → bucket[BLOCK_PAGES_PER_REGION] */
    struct map others;  /* address → struct block * */
    struct recent_region {
        uint64_t last_address; /* 0 if there is none */
        bucket *buckets;
    } recent[BLOCK_RECENT_REGIONS];           /* of `regions`, whose probes are hard to predict */
    uint32_t other_counts[BLOCK_FILTER_SIZE]; /* of `others`, by the low bits of their page */
    uint64_t count;
    size_t bucket_count, sweep_at;      /* empty buckets stay until there are this many buckets */
    struct footprint footprint;         /* of all that were ever put, give or take two pages */
    uint64_t spread_bytes, spread_time; /* its size and the time, when it last grew notably */
};

void blocks_free(struct blocks *blocks);

/* `sites` gives the new number for each old one, which is no higher. */
void blocks_renumber(struct blocks *blocks, const uint32_t *sites);

/* In no particular order. */
void blocks_visit(const struct blocks *blocks,
                  void (*visit)(void *context, uint64_t address, struct block block),
                  void *context);

/* About the size of the pages that hold a part of some block. */
uint64_t blocks_occupied_bytes(const struct blocks *blocks);

/* The slow paths of the functions below. */
bucket *blocks_find_bucket(struct blocks *blocks, uint64_t address);
bucket *blocks_make_room(struct blocks *blocks, uint64_t address, uint64_t time);
void blocks_put_other(struct blocks *blocks, uint64_t address, struct block block);
bool blocks_take_other(struct blocks *blocks, uint64_t address, struct block *block);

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

static inline struct recent_region *blocks_recent(struct blocks *blocks, uint64_t address)
{
    return &blocks->recent[(address >> BLOCK_REGION_BITS) % BLOCK_RECENT_REGIONS];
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
static inline bucket *blocks_bucket(struct blocks *blocks, uint64_t address)
{
    const struct recent_region *recent = blocks_recent(blocks, address);
    if (__builtin_expect(recent->last_address != region_last_address(address), 0))
        return blocks_find_bucket(blocks, address);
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
static inline uint32_t *blocks_filter(struct blocks *blocks, uint64_t address)
{
    return &blocks->other_counts[(address >> BLOCK_PAGE_BITS) % BLOCK_FILTER_SIZE];
}

static inline bool blocks_has_other(struct blocks *blocks, uint64_t address)
{
    return *blocks_filter(blocks, address) && map_get(&blocks->others, address);
}

static inline struct block block_unpack(const struct packed_block *packed)
{
    uint64_t fields = packed->fields;
    return (struct block){fields >> 7 & 0x1fff, (fields >> 20) * BLOCK_TIME_STEP,
                          (uint32_t)(fields >> 1 & 0x3f) << 16 | packed->site_low, false};
}

/* Removes the block at `address` from its bucket. False if it is in none. */
static inline __attribute__((always_inline)) bool
blocks_take_packed(struct blocks *blocks, uint64_t address, struct block *block)
{
    bucket *slot = blocks_bucket(blocks, address), page = slot ? *slot : 0;
    ptrdiff_t index = bucket_find(page, address);
    if (__builtin_expect(index < 0, 0))
        return false;

    struct packed_block *packed = bucket_blocks(page);
    *block = block_unpack(&packed[index]);
    size_t last = bucket_count(page) - 1;
    packed[index] = packed[last];
    bucket_keys(page)[index] = bucket_keys(page)[last];
    *slot = page - BUCKET_ONE_BLOCK;
    blocks->count--;
    return true;
}

/* Removes the block at `address`. False if there is none. */
static inline bool blocks_take(struct blocks *blocks, uint64_t address, struct block *block)
{
    return blocks_take_packed(blocks, address, block) || blocks_take_other(blocks, address, block);
}

/* False, with nothing changed, if there is a block at `address` already. */
static inline __attribute__((always_inline)) bool blocks_put(struct blocks *blocks,
                                                             uint64_t address, struct block block)
{
    bucket *slot = blocks_bucket(blocks, address), page = slot ? *slot : 0;
    if (__builtin_expect(bucket_find(page, address) >= 0 || blocks_has_other(blocks, address), 0))
        return false;
    blocks->count++;
    uint64_t steps = block.born / BLOCK_TIME_STEP;
    if (__builtin_expect(
            (address % 8 | block.size >> 13 | steps >> 44 | block.site >> 22 | block.is_last) != 0,
            0)) {
        blocks_put_other(blocks, address, block);
        return true;
    }
    if (__builtin_expect(bucket_count(page) == bucket_capacity(page), 0))
        page = *(slot = blocks_make_room(blocks, address, block.born));
    size_t index = bucket_count(page);
    bucket_keys(page)[index] = (uint8_t)(address >> 4);
    bucket_blocks(page)[index] = (struct packed_block){
        steps << 20 | block.size << 7 | (block.site >> 16) << 1 | (address >> 3 & 1),
        (uint16_t)block.site};
    *slot = page + BUCKET_ONE_BLOCK;
    return true;
}
