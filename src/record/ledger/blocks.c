#include "record/ledger/blocks.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Two blocks take more than the 16 bytes that a search reads at once. */
enum { FIRST_CAPACITY_BITS = 1, FIRST_SWEEP = 4096 };

/* Frees a region's empty buckets, and returns how many are left. */
static size_t sweep_region(struct bucket *region)
{
    size_t left = 0;
    for (struct bucket *bucket = region; bucket < region + BLOCK_PAGES_PER_REGION; bucket++) {
        if (bucket->count) {
            left++;
        } else {
            free(bucket_keys(*bucket));
            *bucket = (struct bucket){0};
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
        struct bucket *region = (struct bucket *)(uintptr_t)entry->value;
        size_t left = sweep_region(region);
        blocks->bucket_count += left;
        if (left)
            map_put(&kept, entry->key, entry->value);
        else
            free(region);
    }
    map_free(&blocks->regions);
    blocks->regions = kept;
    blocks->sweep_at = 2 * blocks->bucket_count + FIRST_SWEEP;
}

struct bucket *blocks_make_room(struct blocks *blocks, uint64_t address)
{
    if (blocks->bucket_count >= blocks->sweep_at)
        sweep(blocks);
    struct bucket *bucket;
    while (!(bucket = blocks_bucket(blocks, address)))
        map_put(&blocks->regions, address >> BLOCK_REGION_BITS,
                (uintptr_t)xcalloc(BLOCK_PAGES_PER_REGION, sizeof *bucket));

    struct bucket old = *bucket;
    bucket->capacity_bits = old.pointer ? old.capacity_bits + 1 : FIRST_CAPACITY_BITS;
    bucket->pointer =
        (uintptr_t)xmalloc((1 + sizeof(struct packed_block)) << bucket->capacity_bits);
    if (old.pointer) {
        memcpy(bucket_keys(*bucket), bucket_keys(old), old.count);
        memcpy(bucket_blocks(*bucket), bucket_blocks(old), old.count * sizeof(struct packed_block));
        free(bucket_keys(old));
    } else {
        blocks->bucket_count++;
    }
    return bucket;
}

void blocks_put_other(struct blocks *blocks, uint64_t address, const struct block *block)
{
    struct block *copy = xmalloc(sizeof *copy);
    *copy = *block;
    map_put(&blocks->others, address, (uintptr_t)copy);
}

bool blocks_take_other(struct blocks *blocks, uint64_t address, struct block *block)
{
    struct block *found = (struct block *)(uintptr_t)map_remove(&blocks->others, address);
    if (!found)
        return false;
    *block = *found;
    free(found);
    blocks->count--;
    return true;
}

void blocks_free(struct blocks *blocks)
{
    MAP_EACH (entry, blocks->regions) {
        struct bucket *region = (struct bucket *)(uintptr_t)entry->value;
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
