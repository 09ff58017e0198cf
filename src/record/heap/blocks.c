#include "record/heap/blocks.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Four blocks take more than the 32 bytes that a search reads at once. */
enum { FIRST_CAPACITY_BITS = 2, FIRST_SWEEP = 4096 };

/* A block in a bucket may reach two pages beyond the one on which it starts. */
enum { PAGE_BYTES = 1 << BLOCK_PAGE_BITS, BUCKET_REACH = 3 * PAGE_BYTES };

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

static void cover(struct blocks *blocks, uint64_t start, uint64_t size, uint64_t time)
{
    footprint_add(&blocks->footprint, start, start + size);
    if (blocks->footprint.bytes > blocks->spread_bytes + blocks->spread_bytes / 16) {
        blocks->spread_bytes = blocks->footprint.bytes;
        blocks->spread_time = time;
    }
}

bucket *blocks_make_room(struct blocks *blocks, uint64_t address, uint64_t time)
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
        cover(blocks, address - address % PAGE_BYTES, BUCKET_REACH, time);
    }
    return slot;
}

void blocks_put_other(struct blocks *blocks, uint64_t address, struct block block)
{
    struct block *copy = xmalloc(sizeof *copy);
    *copy = block;
    map_put(&blocks->others, address, (uintptr_t)copy);
    ++*blocks_filter(blocks, address);
    cover(blocks, address, block.size, block.born);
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

void blocks_visit(const struct blocks *blocks,
                  void (*visit)(void *context, uint64_t address, struct block block), void *context)
{
    MAP_EACH (entry, blocks->regions) {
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
    MAP_EACH (entry, blocks->others)
        visit(context, entry->key, *(const struct block *)(uintptr_t)entry->value);
}

uint64_t blocks_occupied_bytes(const struct blocks *blocks)
{
    uint64_t bytes = 0;
    MAP_EACH (entry, blocks->regions) {
        const bucket *region = (const bucket *)(uintptr_t)entry->value;
        for (size_t page = 0; page < BLOCK_PAGES_PER_REGION; page++)
            bytes += bucket_count(region[page]) ? PAGE_BYTES : 0;
    }
    MAP_EACH (entry, blocks->others)
        bytes += ((const struct block *)(uintptr_t)entry->value)->size;
    return bytes;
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

void blocks_renumber(struct blocks *blocks, const uint32_t *sites)
{
    MAP_EACH (entry, blocks->regions)
        for (size_t page = 0; page < BLOCK_PAGES_PER_REGION; page++)
            renumber_bucket(((const bucket *)(uintptr_t)entry->value)[page], sites);
    MAP_EACH (entry, blocks->others) {
        struct block *block = (struct block *)(uintptr_t)entry->value;
        block->site = sites[block->site];
    }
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
    footprint_free(&blocks->footprint);
    *blocks = (struct blocks){0};
}
