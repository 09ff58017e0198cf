/* Scans of made-up heaps, against the definitions. */
#include "unit.h"

#include "base/memory.h"
#include "scan/scan.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS = 60, ROOT_BYTES = 64, SITES = 4 };

/* The memory of a program: a root, and then blocks with gaps between them. */
struct heap {
    uint64_t base, size;
    uint8_t *bytes;
    struct scan_root root;
    struct heap_graph graph;
};

static bool read_heap(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct heap *heap = context;
    assert_true(address >= heap->base && address + size <= heap->base + heap->size);
    memcpy(bytes, heap->bytes + (address - heap->base), size);
    return true;
}

static void begin_heap(struct heap *heap, uint64_t base, uint32_t block_count)
{
    *heap = (struct heap){base, ROOT_BYTES, .root = {base, base + ROOT_BYTES, .kind = ROOT_STATIC}};
    heap->graph =
        (struct heap_graph){xcalloc(block_count, sizeof(struct scan_block)), block_count,
                            &heap->root, 1, .memory = {.read = read_heap, .context = heap}};
}

static uint64_t *word_at(const struct heap *heap, uint64_t address)
{
    return (uint64_t *)(void *)(heap->bytes + (address - heap->base));
}

static void free_heap(struct heap *heap)
{
    scan_free(&heap->graph);
    free(heap->graph.blocks);
    free(heap->bytes);
}

/* It lies across the border of two regions of the index. Gaps get pointers too. */
static void make_random_heap(struct heap *heap, uint64_t *seed)
{
    uint32_t count = 1 + (uint32_t)random_below(seed, MOST_BLOCKS);
    begin_heap(heap, (1 << 30) - 1024, count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t size = random_below(seed, 8) ? random_below(seed, 50) : random_below(seed, 400);
        heap->size += random_below(seed, 3) * 12;
        heap->graph.blocks[i] =
            (struct scan_block){heap->base + heap->size, size, random_below(seed, SITES)};
        heap->size += size + !size;
    }
    heap->size += 16 - heap->size % 8;
    heap->bytes = xcalloc(heap->size, 1);
    for (uint64_t left = random_below(seed, 3 * (uint64_t)count); left--;)
        *word_at(heap, heap->base + random_below(seed, heap->size / 8) * 8) =
            heap->base + random_below(seed, heap->size);
}

static bool points_into(const struct heap *heap, uint64_t start, uint64_t end, uint32_t target)
{
    const struct scan_block *block = &heap->graph.blocks[target];
    for (uint64_t at = (start + 7) / 8 * 8; at + 8 <= end; at += 8)
        if (*word_at(heap, at) - block->address < (uint64_t)block->size + !block->size)
            return true;
    return false;
}

/* A bit for each block that a block leads to, itself included. */
static void find_closure(const struct heap *heap, uint64_t leads_to[MOST_BLOCKS])
{
    uint32_t count = heap->graph.block_count;
    for (uint32_t from = 0; from < count; from++) {
        const struct scan_block *block = &heap->graph.blocks[from];
        leads_to[from] = (uint64_t)1 << from;
        for (uint32_t to = 0; to < count; to++)
            if (points_into(heap, block->address, block->address + block->size, to))
                leads_to[from] |= (uint64_t)1 << to;
    }
    for (uint32_t via = 0; via < count; via++)
        for (uint32_t from = 0; from < count; from++)
            leads_to[from] |= leads_to[from] >> via & 1 ? leads_to[via] : 0;
}

/* Whatever leads to a head is in its cycle, and lies after it. */
static enum block_state expected_state(const struct heap *heap, const uint64_t *leads_to,
                                       uint32_t block)
{
    enum block_state state = BLOCK_LOST_HEAD;
    for (uint32_t other = 0; other < heap->graph.block_count; other++) {
        if (!(leads_to[other] >> block & 1))
            continue;
        if (points_into(heap, heap->root.start, heap->root.end, other))
            return BLOCK_REACHABLE;
        if (other < block || !(leads_to[block] >> other & 1))
            state = BLOCK_LOST_BELOW;
    }
    return state;
}

static void check_edges(const struct heap *heap)
{
    const struct heap_graph *graph = &heap->graph;
    for (uint32_t node = 0; node < graph_node_count(graph); node++) {
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            uint64_t value = *word_at(heap, graph_edge_address(graph, node, edge));
            uint32_t target = graph->targets[edge];
            assert_int_equal(graph_block_at(graph, value), target);
            assert_int_equal(graph->places[edge].is_interior,
                             value != graph->blocks[target].address);
        }
    }
}

TEST(states_and_sums_follow_their_definitions)
{
    for (uint64_t seed = 1, round = 0; round < 600; round++) {
        struct heap heap;
        struct scan_options options = {.keeps_edges = round % 2};
        struct scan_sums sums[SITES] = {0}, expected[SITES] = {0};
        uint64_t leads_to[MOST_BLOCKS], lost = 0, by_head = 0;
        make_random_heap(&heap, &seed);
        assert_int_equal(scan_read(&heap.graph, &options), SCAN_DONE);
        scan_mark(&heap.graph, sums);
        find_closure(&heap, leads_to);
        for (uint32_t i = 0; i < heap.graph.block_count; i++) {
            const struct scan_block *block = &heap.graph.blocks[i];
            enum block_state kind = expected_state(&heap, leads_to, i);
            assert_int_equal(heap.graph.states[i], kind);
            expected[block->site].reachable += kind == BLOCK_REACHABLE ? block->size : 0;
            expected[block->site].lost += kind != BLOCK_REACHABLE ? block->size : 0;
            expected[block->site].lost_direct += kind == BLOCK_LOST_HEAD ? block->size : 0;
        }
        for (size_t site = 0; site < SITES; site++) {
            assert_memory_equal(&sums[site], &expected[site],
                                offsetof(struct scan_sums, lost_by_head));
            lost += sums[site].lost;
            by_head += sums[site].lost_by_head;
        }
        assert_int_equal(by_head, lost);
        if (options.keeps_edges)
            check_edges(&heap);
        free_heap(&heap);
    }
}

/* Each node points to the one before it, against the order of reading. */
static void make_list(struct heap *heap, uint32_t count)
{
    begin_heap(heap, 1 << 20, count);
    heap->size += (uint64_t)count * 16;
    heap->bytes = xcalloc(heap->size, 1);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = heap->root.end + (uint64_t)i * 16;
        heap->graph.blocks[i] = (struct scan_block){address, 16, 0};
        *word_at(heap, address) = i ? address - 16 : 0;
    }
}

TEST(a_long_list_is_followed_across_threads)
{
    enum { NODES = 400000, KEPT = 300000 };
    struct heap heap;
    struct scan_sums sums = {0};
    make_list(&heap, NODES);
    *word_at(&heap, heap.base) = heap.graph.blocks[KEPT - 1].address;
    assert_int_equal(scan_read(&heap.graph, &(struct scan_options){.thread_count = 3}), SCAN_DONE);
    scan_mark(&heap.graph, &sums);
    assert_int_equal(sums.reachable, KEPT * 16);
    assert_int_equal(sums.lost_direct, 16);
    assert_int_equal(sums.lost_by_head, (NODES - KEPT) * 16);
    free_heap(&heap);
}

TEST(a_scan_gives_up_at_its_limit)
{
    struct heap heap;
    make_list(&heap, 100000);
    assert_int_equal(scan_read(&heap.graph, &(struct scan_options){.cpu_limit_ns = 1}),
                     SCAN_OUT_OF_TIME);
    free_heap(&heap);
}

/* As the allocator's memory does in a forked child. */
TEST(a_root_does_not_take_in_the_blocks_within_it)
{
    struct heap heap;
    struct scan_sums sums = {0};
    make_list(&heap, 4);
    heap.root.end = heap.base + heap.size;
    heap.graph.blocks[2].size = 8;
    *word_at(&heap, heap.graph.blocks[2].address + 8) = heap.graph.blocks[1].address;
    assert_int_equal(scan_read(&heap.graph, &(struct scan_options){0}), SCAN_DONE);
    scan_mark(&heap.graph, &sums);
    assert_int_equal(sums.reachable, 32);
    assert_int_equal(sums.lost, 24);
    free_heap(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(states_and_sums_follow_their_definitions),
        cmocka_unit_test(a_long_list_is_followed_across_threads),
        cmocka_unit_test(a_scan_gives_up_at_its_limit),
        cmocka_unit_test(a_root_does_not_take_in_the_blocks_within_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
