/* Finds the block that holds an address, in constant time, for a few bytes a block. */
#pragma once

#include "base/map.h"
#include "scan/graph.h"

/* The address space is cut into regions, and a region that has blocks into equal cells, about as
 * many as it has blocks. */
enum { INDEX_REGION_BITS = 22 };

struct index_region {
    uint64_t number;     /* address >> INDEX_REGION_BITS */
    uint32_t first_cell; /* in the index's cells */
    uint32_t cell_bits;
};

struct block_index {
    const struct scan_block *blocks;
    uint64_t low, span; /* no address outside is in a block */
    struct index_region *regions;
    struct map regions_by_number; /* to an index, plus 1 */
    /* For each cell, the first block that ends after the cell begins, or else the last block. A
     * region has one more entry than it has cells. */
    uint32_t *cells;
};

/* The blocks are sorted and do not overlap. They must outlast the index. */
struct block_index *block_index_new(const struct scan_block *blocks, uint32_t count);
void block_index_free(struct block_index *index);

static inline uint64_t block_extent(const struct scan_block *block)
{
    return (uint64_t)block->size + !block->size;
}

/* NULL if no block is near. */
static inline const uint32_t *block_index_cell(const struct block_index *index, uint64_t address)
{
    uint64_t found = map_get(&index->regions_by_number, address >> INDEX_REGION_BITS);
    if (!found)
        return NULL;
    const struct index_region *region = &index->regions[found - 1];
    uint64_t offset = address & (((uint64_t)1 << INDEX_REGION_BITS) - 1);
    return &index->cells[region->first_cell + (offset >> region->cell_bits)];
}

static inline uint32_t block_index_search(const struct block_index *index, const uint32_t *cell,
                                          uint64_t address)
{
    uint32_t first = cell[0];
    for (uint32_t count = cell[1] - first + 1; count > 1;) {
        uint32_t half = count / 2;
        first += index->blocks[first + half].address <= address ? half : 0;
        count -= half;
    }
    const struct scan_block *block = &index->blocks[first];
    return address - block->address < block_extent(block) ? first : SCAN_NONE;
}
