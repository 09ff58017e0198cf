#include "record/ledger/blocks.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Four blocks take more than the 32 bytes that a search reads at once. */
enum { FIRST_CAPACITY_BITS = 2, FIRST_SWEEP = 4096 };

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

/* Keeps memory in step with the live blocks where an allocator never returns to an address. */
static void sweep(struct blocks *blocks)
{
    struct map kept = {0};
    blocks->bucket_count = 0;
    MAP_EACH (entry, blocks->regions) {
        bucket *region = (bucket *)(uintptr_t)entry->value;
        size_t left = sweep_region(region);
        blocks->bucket_count += left;
        if (left)
            map_put(&kept, entry->key, entry->value);
        else
            free(region);
    }
    map_free(&blocks->regions);
    memset(blocks->recent, 0, sizeof blocks->recent);
    blocks->regions = kept;
    blocks->sweep_at = 2 * blocks->bucket_count + FIRST_SWEEP;
}

bucket *blocks_find_bucket(struct blocks *blocks, uint64_t address)
{
    bucket *region = map_get_pointer(&blocks->regions, address >> BLOCK_REGION_BITS);
    if (!region || address % 8)
        return NULL;
    *blocks_recent(blocks, address) = (struct recent_region){region_last_address(address), region};
    return region_bucket(region, address);
}

bucket *blocks_make_room(struct blocks *blocks, uint64_t address)
{
    if (blocks->bucket_count >= blocks->sweep_at)
        sweep(blocks);
    bucket *slot;
    while (!(slot = blocks_bucket(blocks, address)))
        map_put(&blocks->regions, address >> BLOCK_REGION_BITS,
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
        blocks->bucket_count++;
    }
    return slot;
}

void blocks_put_other(struct blocks *blocks, uint64_t address, struct block block)
{
    struct block *copy = xmalloc(sizeof *copy);
    *copy = block;
    map_put(&blocks->others, address, (uintptr_t)copy);
    ++*blocks_filter(blocks, address);
}

bool blocks_take_other(struct blocks *blocks, uint64_t address, struct block *block)
{
    struct block *found = (struct block *)(uintptr_t)map_remove(&blocks->others, address);
    if (!found)
        return false;
    *block = *found;
    free(found);
    --*blocks_filter(blocks, address);
    blocks->count--;
    return true;
}

void blocks_free(struct blocks *blocks)
{
    MAP_EACH (entry, blocks->regions) {
        bucket *region = (bucket *)(uintptr_t)entry->value;
        for (size_t page = 0; page < BLOCK_PAGES_PER_REGION; page++)
            free(bucket_keys(region[page]));
        free(region);
    }
    MAP_EACH (entry, blocks->others)
        free((void *)(uintptr_t)entry->value);
    map_free(&blocks->regions);
    map_free(&blocks->others);
    *blocks = (struct blocks){0};
}
