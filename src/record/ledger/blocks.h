/* The live blocks of one process image, by address.
 *
 * Blocks that are close in memory are used close in time, so each page of the heap has a bucket of
 * its own, at 11 bytes a block. A block that does not fit that form goes to a hash table. */
#pragma once

#include "base/map.h"

#include <emmintrin.h>
#include <stdbool.h>

struct block {
    uint64_t size;
    uint64_t born; /* ticks since the recording began; buckets round down to BLOCK_TIME_STEP */
    uint32_t site;
};

enum {
    BLOCK_TIME_STEP = 256,
    BLOCK_PAGE_BITS = 12,
    BLOCK_REGION_BITS = 21,
    BLOCK_PAGES_PER_REGION = 1 << (BLOCK_REGION_BITS - BLOCK_PAGE_BITS),
};

struct packed_block {
    uint64_t born : 44; /* in steps */
    uint64_t size : 13;
    uint64_t is_odd : 1; /* the address bit that the key leaves out */
    uint64_t site_high : 6;
    uint16_t site_low;
} __attribute__((packed));

/* Points to `capacity` one-byte keys, which are address bits 4 to 11, and then as many blocks. */
struct bucket {
    uint64_t pointer : 48;
    uint64_t count : 12;
    uint64_t capacity_bits : 4;
};

struct blocks {
    struct map regions; /* address >> BLOCK_REGION_BITS → struct bucket[BLOCK_PAGES_PER_REGION] */
    struct map others;  /* address → struct block * */
    uint64_t count;
    size_t bucket_count, sweep_at; /* empty buckets stay until there are this many buckets */
};

void blocks_free(struct blocks *blocks);

/* The slow paths of the two functions below. */
struct bucket *blocks_make_room(struct blocks *blocks, uint64_t address);
void blocks_put_other(struct blocks *blocks, uint64_t address, const struct block *block);
bool blocks_take_other(struct blocks *blocks, uint64_t address, struct block *block);

static inline uint8_t *bucket_keys(struct bucket bucket)
{
    return (uint8_t *)(uintptr_t)bucket.pointer;
}

static inline struct packed_block *bucket_blocks(struct bucket bucket)
{
    return (struct packed_block *)(bucket_keys(bucket) + ((size_t)1 << bucket.capacity_bits));
}

static inline struct bucket *blocks_bucket(const struct blocks *blocks, uint64_t address)
{
    struct bucket *region = map_get_pointer(&blocks->regions, address >> BLOCK_REGION_BITS);
    return region ? &region[(address >> BLOCK_PAGE_BITS) % BLOCK_PAGES_PER_REGION] : NULL;
}

/* The block's index, or -1. Searches from the newest, which is the likeliest to be freed. */
static inline int bucket_find(struct bucket bucket, uint64_t address)
{
    __m128i wanted = _mm_set1_epi8((char)(address >> 4));
    for (int end = bucket.count; end > 0; end -= 16) {
        int first = end > 16 ? end - 16 : 0;
        __m128i keys = _mm_loadu_si128((const __m128i *)(bucket_keys(bucket) + first));
        unsigned matches =
            (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(keys, wanted)) & ((1u << (end - first)) - 1);
        for (; matches; matches &= matches - 1) {
            int index = first + __builtin_ctz(matches);
            if (bucket_blocks(bucket)[index].is_odd == (address >> 3 & 1))
                return index;
        }
    }
    return -1;
}

static inline bool blocks_has(const struct blocks *blocks, uint64_t address)
{
    const struct bucket *bucket = address % 8 ? NULL : blocks_bucket(blocks, address);
    return (bucket && bucket_find(*bucket, address) >= 0) || map_get(&blocks->others, address);
}

/* Removes the block at `address`. False if there is none. */
static inline bool blocks_take(struct blocks *blocks, uint64_t address, struct block *block)
{
    struct bucket *bucket = address % 8 ? NULL : blocks_bucket(blocks, address);
    int index = bucket ? bucket_find(*bucket, address) : -1;
    if (index < 0)
        return blocks->others.count && blocks_take_other(blocks, address, block);

    struct bucket shorter = *bucket;
    shorter.count--;
    struct packed_block *packed = bucket_blocks(shorter), found = packed[index];
    *block = (struct block){found.size, (uint64_t)found.born * BLOCK_TIME_STEP,
                            (uint32_t)found.site_high << 16 | found.site_low};
    packed[index] = packed[shorter.count];
    bucket_keys(shorter)[index] = bucket_keys(shorter)[shorter.count];
    *bucket = shorter;
    blocks->count--;
    return true;
}

/* There must be no block at `address`. */
static inline void blocks_put(struct blocks *blocks, uint64_t address, struct block block)
{
    uint64_t steps = block.born / BLOCK_TIME_STEP;
    blocks->count++;
    if (address % 8 | block.size >> 13 | steps >> 44 | block.site >> 22) {
        struct block copy = block;
        blocks_put_other(blocks, address, &copy);
        return;
    }
    struct bucket *bucket = blocks_bucket(blocks, address);
    if (!bucket || !bucket->pointer || bucket->count >> bucket->capacity_bits)
        bucket = blocks_make_room(blocks, address);
    struct bucket longer = *bucket;
    bucket_keys(longer)[longer.count] = (uint8_t)(address >> 4);
    bucket_blocks(longer)[longer.count] = (struct packed_block){
        steps, block.size, address >> 3 & 1, block.site >> 16, (uint16_t)block.site};
    longer.count++;
    *bucket = longer;
}
