#include "scan/block_index.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "base/vec.h"

enum { LEAST_CELL_BITS = 4 };

static uint64_t last_address(const struct scan_block *block)
{
    return block->address + block_extent(block) - 1;
}

/* Lists the regions, and returns how many cells they have in all. */
static size_t find_regions(struct block_index *index, uint32_t count)
{
    VEC(struct index_region) regions = {0};
    size_t cell_count = 0;
    uint64_t number = 0;
    for (uint32_t first = 0; first < count; number++) {
        uint64_t own_number = index->blocks[first].address >> INDEX_REGION_BITS;
        number = own_number > number ? own_number : number;
        uint32_t end = first + 1;
        while (end < count && index->blocks[end].address >> INDEX_REGION_BITS == number)
            end++;

        uint32_t cell_bits = INDEX_REGION_BITS;
        while (cell_bits > LEAST_CELL_BITS && 2u << (INDEX_REGION_BITS - cell_bits) <= end - first)
            cell_bits--;
        VEC_PUSH(regions, (struct index_region){number, (uint32_t)cell_count, cell_bits});
        map_put(&index->regions_by_number, number, regions.count);
        cell_count += ((size_t)1 << (INDEX_REGION_BITS - cell_bits)) + 1;
        first = end - (last_address(&index->blocks[end - 1]) >> INDEX_REGION_BITS > number);
    }
    index->regions = regions.items;
    return cell_count;
}

struct block_index *block_index_new(const struct scan_block *blocks, uint32_t count)
{
    struct block_index *index = xcalloc(1, sizeof *index);
    if (!count)
        return index;
    index->blocks = blocks;
    index->low = blocks[0].address;
    index->span = last_address(&blocks[count - 1]) + 1 - index->low;
    index->cells = bulk_memory_table(find_regions(index, count), sizeof *index->cells);

    uint32_t block = 0;
    for (size_t i = 0; i < index->regions_by_number.count; i++) {
        const struct index_region *region = &index->regions[i];
        uint64_t cell_count = (uint64_t)1 << (INDEX_REGION_BITS - region->cell_bits);
        for (uint64_t cell = 0; cell <= cell_count; cell++) {
            uint64_t start = (region->number << INDEX_REGION_BITS) + (cell << region->cell_bits);
            while (block + 1 < count && last_address(&blocks[block]) < start)
                block++;
            index->cells[region->first_cell + cell] = block;
        }
    }
    return index;
}

void block_index_free(struct block_index *index)
{
    if (!index)
        return;
    free(index->regions);
    map_free(&index->regions_by_number);
    free(index->cells);
    free(index);
}

uint32_t graph_block_at(const struct heap_graph *graph, uint64_t address)
{
    const uint32_t *cell = block_index_cell(graph->index, address);
    return cell ? block_index_search(graph->index, cell, address) : SCAN_NONE;
}
