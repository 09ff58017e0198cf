#include "scan/shares.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "base/order.h"

#include <malloc.h>
#include <sys/param.h>

/* Work is measured in bytes read. Pointers cost more and untouched pages less, so a thread takes
 * many small shares. */
enum {
    WORK_PER_NODE = 96,
    MOST_NODE_WORK = 256 << 20, /* a larger one may be mostly untouched */
    WORK_WORTH_A_THREAD = 2 << 20,
    SHARES_PER_THREAD = 16,
    EDGES_WORTH_A_TRIM = 1 << 20,
};

static uint64_t work_of(const struct heap_graph *graph, uint32_t node)
{
    return WORK_PER_NODE + MIN(graph_node_size(graph, node), MOST_NODE_WORK);
}

static void add_parts(struct shares *shares, const struct heap_graph *graph, uint32_t node,
                      uint64_t count)
{
    uint64_t start = graph_node_start(graph, node), end = start + graph_node_size(graph, node);
    for (uint64_t step = (end - start) / count + 1, cut; start < end; start = cut) {
        cut = MIN(roundup(start + step, SCAN_WORD), end);
        VEC_PUSH(shares->list, (struct share){node, node + 1, true, start, .end = cut});
    }
}

size_t shares_divide(struct shares *shares, const struct heap_graph *graph, uint32_t first_node,
                     uint32_t end_node, size_t thread_count)
{
    uint64_t total = 0;
    for (uint32_t node = first_node; node < end_node; node++)
        total += work_of(graph, node);
    uint64_t share_work = MAX(total / (thread_count * SHARES_PER_THREAD), WORK_WORTH_A_THREAD / 2);
    shares->next = shares->list.count;
    for (uint32_t node = first_node; node < end_node;) {
        uint32_t first = node;
        uint64_t work = work_of(graph, node++), more;
        if (work > 2 * share_work) {
            add_parts(shares, graph, first, work / share_work);
            continue;
        }
        while (node < end_node && work + (more = work_of(graph, node)) <= share_work) {
            work += more;
            node++;
        }
        VEC_PUSH(shares->list, (struct share){first, .end_node = node});
    }
    return MAX(MIN(thread_count, total / WORK_WORTH_A_THREAD), 1);
}

struct share *shares_take(struct shares *shares)
{
    size_t index = shares->next++;
    return index < shares->list.count ? &shares->list.items[index] : NULL;
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return a->first_node != b->first_node ? ORDER(a->first_node, b->first_node)
                                          : ORDER(a->start, b->start);
}

static void copy_edges(const struct share *share, struct heap_graph *graph, size_t first)
{
    size_t count = share->targets.count;
    if (!count)
        return;
    memcpy(graph->targets + first, share->targets.items, count * sizeof *graph->targets);
    if (graph->places)
        memcpy(graph->places + first, share->places.items, count * sizeof *graph->places);
    if (share->is_part)
        graph->first_edge[share->end_node] += (uint32_t)count;
}

void shares_join(struct shares *shares, struct heap_graph *graph, bool keeps_places)
{
    size_t total = 0, done = 0;
    VEC_EACH (share, shares->list)
        total += share->targets.count;
    if (total > UINT32_MAX ||
        !headroom_can_spare(total * (sizeof *graph->targets + sizeof *graph->places)))
        shares->outcome = SCAN_OUT_OF_MEMORY;
    if (shares->outcome == SCAN_DONE) {
        graph->targets = bulk_memory_lazy_table(total, sizeof *graph->targets);
        graph->places = keeps_places ? bulk_memory_lazy_table(total, sizeof *graph->places) : NULL;
    }
    VEC_SORT(shares->list, compare_shares);
    VEC_EACH (share, shares->list) {
        if (graph->targets)
            copy_edges(share, graph, done);
        done += share->targets.count;
        VEC_FREE(share->targets);
        VEC_FREE(share->places);
    }
    VEC_FREE(shares->list);
    if (keeps_places && total > EDGES_WORTH_A_TRIM) /* the holders need that memory next */
        malloc_trim(0);
    for (uint32_t node = 0; graph->targets && node < graph_node_count(graph); node++)
        graph->first_edge[node + 1] += graph->first_edge[node];
}
