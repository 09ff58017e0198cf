/* Sorts in linear time, and with no second array: each block goes straight to the place of its
 * region of addresses, and a region fits in the processor's cache. */
#include "record/scan/block_list.h"

#include "base/bulk_memory.h"
#include "base/invariant.h"
#include "base/memory.h"
#include "base/order.h"
#include "os/thread.h"
#include "scan/block_index.h"

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS, REGION_BITS = 2 * DIGIT_BITS, FEW_BLOCKS = 48 };

enum { BLOCKS_WORTH_A_THREAD = 100000 };

struct region {
    uint64_t number;
    size_t count, next; /* the place for its next block */
};

struct lister {
    VEC(struct region) regions;
    struct map regions_by_number; /* to an index, plus 1 */
    struct region *latest;
    struct scan_block *blocks;
    bool is_past_limits;
};

static __attribute__((noinline)) void find_region(struct lister *lister, uint64_t number)
{
    uint32_t index = map_number(&lister->regions_by_number, number) - 1;
    if (index == lister->regions.count)
        VEC_PUSH(lister->regions, (struct region){.number = number});
    lister->latest = &lister->regions.items[index];
}

static inline struct region *region_of(struct lister *lister, uint64_t address)
{
    if (!lister->latest || lister->latest->number != address >> REGION_BITS)
        find_region(lister, address >> REGION_BITS);
    return lister->latest;
}

static void count_block(void *context, uint64_t address, struct block block)
{
    struct lister *lister = context;
    region_of(lister, address)->count++;
    lister->is_past_limits |= block.size >> SCAN_SIZE_BITS || block.site >> SCAN_SITE_BITS;
}

static void place_block(void *context, uint64_t address, struct block block)
{
    struct lister *lister = context;
    lister->blocks[region_of(lister, address)->next++] =
        (struct scan_block){address, block.size, block.site};
}

static int compare_regions(const void *left, const void *right)
{
    const struct region *const *a = left, *const *b = right;
    return ORDER((*a)->number, (*b)->number);
}

/* Returns how many blocks there are in all. */
static size_t assign_places(struct lister *lister)
{
    VEC(struct region *) order = {0};
    VEC_EACH (region, lister->regions)
        VEC_PUSH(order, region);
    VEC_SORT(order, compare_regions);
    size_t count = 0;
    VEC_EACH (region, order) {
        (*region)->next = count;
        count += (*region)->count;
    }
    VEC_FREE(order);
    return count;
}

static void sort_by_digit(const struct scan_block *from, struct scan_block *to, size_t count,
                          unsigned shift)
{
    uint32_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].address >> shift) % DIGITS]++;
    for (uint32_t digit = 0, place = 0; digit < DIGITS; digit++) {
        place += places[digit];
        places[digit] = place - places[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].address >> shift) % DIGITS]++] = from[i];
}

/* Gives up, and returns false, after so many moves. */
static bool sort_by_insertion(struct scan_block *blocks, size_t count, size_t most_moves)
{
    size_t moves = 0;
    for (size_t i = 1; i < count && moves <= most_moves; i++) {
        struct scan_block block = blocks[i];
        size_t place = i;
        for (; place && blocks[place - 1].address > block.address; place--)
            blocks[place] = blocks[place - 1];
        blocks[place] = block;
        moves += i - place;
    }
    return moves <= most_moves;
}

static void sort_regions(const struct lister *lister)
{
    VEC(struct scan_block) spare = {0};
    VEC_EACH (region, lister->regions) {
        struct scan_block *blocks = lister->blocks + region->next - region->count;
        /* A heap that has only grown is nearly in order. */
        if (sort_by_insertion(blocks, region->count,
                              region->count + (size_t)FEW_BLOCKS * FEW_BLOCKS))
            continue;
        VEC_RESERVE(spare, region->count);
        sort_by_digit(blocks, spare.items, region->count, 0);
        sort_by_digit(spare.items, blocks, region->count, DIGIT_BITS);
    }
    VEC_FREE(spare);
}

static bool overlap(const struct scan_block *blocks, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (blocks[i].address - blocks[i - 1].address < block_extent(&blocks[i - 1]))
            return true;
    return false;
}

static void *make_array(void *argument)
{
    struct heap_graph *graph = argument;
    graph->blocks = xreallocarray(NULL, graph->block_count, sizeof *graph->blocks);
    bulk_memory_prepare(graph->blocks, graph->block_count * sizeof *graph->blocks);
    return NULL;
}

enum block_list_outcome block_list_make(const struct blocks *blocks, struct heap_graph *graph)
{
    if (blocks->count > INT32_MAX)
        return BLOCKS_PAST_LIMITS;
    /* The kernel takes longer to clear the array than the counting does. */
    graph->block_count = (uint32_t)blocks->count;
    struct job making = blocks->count >= BLOCKS_WORTH_A_THREAD
                            ? job_start("cairn-scan", make_array, graph)
                            : (struct job){make_array, .argument = graph};
    struct lister lister = {0};
    blocks_visit(blocks, count_block, &lister);
    size_t count = assign_places(&lister);
    job_wait(making);
    INVARIANT(count == blocks->count);
    enum block_list_outcome outcome = BLOCKS_PAST_LIMITS;
    if (!lister.is_past_limits && count == blocks->count) {
        lister.blocks = graph->blocks;
        blocks_visit(blocks, place_block, &lister);
        sort_regions(&lister);
        outcome = overlap(lister.blocks, count) ? BLOCKS_OVERLAP : BLOCKS_LISTED;
    }
    VEC_FREE(lister.regions);
    map_free(&lister.regions_by_number);
    return outcome;
}
