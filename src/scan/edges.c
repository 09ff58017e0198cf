/* Finds the edges. Following pointers through another process would cost a system call a block, so
 * all memory is read once, from the lowest address up, and the pointers are followed afterwards. */
#include "scan/scan.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "base/vec.h"
#include "os/thread.h"
#include "os/time.h"
#include "scan/block_index.h"

#include <sys/param.h>

enum {
    WINDOW_BYTES = 128 << 10, /* stays in the processor's cache */
    WIDEST_GAP = 8 << 10,     /* between blocks, that is cheaper to read than to leave out */
    BATCH = 256,
    MAX_SHARES = 8,
    /* Work is measured in bytes read. */
    WORK_PER_NODE = 96,
    WORK_WORTH_A_THREAD = 4 << 20,
    /* From this word of a node on, a run of equal pointers makes one edge. */
    FIRST_FOLDED_WORD = 512,
};

/* AArch64 ignores the top byte of an address, so programs keep tags there. */
#if defined(__aarch64__)
#define ADDRESS_MASK (UINT64_MAX >> 8)
#else
#define ADDRESS_MASK UINT64_MAX
#endif

/* A run of nodes, and the thread that reads them. */
struct share {
    struct heap_graph *graph;
    const struct scan_options *options;
    _Atomic enum scan_outcome *outcome;
    uint32_t first_node, end_node;
    uint64_t deadline_ns; /* by the thread's CPU clock; 0: none */
    struct job job;

    uint64_t *window, window_start, window_end;
    bool was_all_there; /* in the window, so the memory after it probably is too */
    /* Words that may be pointers wait here, so that their cache misses overlap. */
    size_t waiting;
    uint64_t values[2 * BATCH], origins[2 * BATCH]; /* each origin is a node and a word in it */
    uint64_t last_value;
    uint32_t last_node;

    VEC(uint32_t) targets;
    VEC(struct edge_place) places;
};

/* Other threads mark blocks meanwhile, and any mark that is seen is true. */
static bool is_marked(const struct heap_graph *graph, uint32_t block)
{
    return __atomic_load_n(&graph->states[block], __ATOMIC_RELAXED) == BLOCK_REACHABLE;
}

static void add_edge(struct share *share, uint64_t origin, uint32_t target, uint64_t value)
{
    struct heap_graph *graph = share->graph;
    const struct scan_options *options = share->options;
    uint32_t node = (uint32_t)(origin >> 32), word = (uint32_t)origin;
    const struct scan_root *root =
        node >= graph->block_count ? &graph->roots[node - graph->block_count] : NULL;
    if (root && root->has_allocator && options->is_allocators_word &&
        options->is_allocators_word(options->context, root, &graph->blocks[target], value))
        return;
    /* An edge to a block that is known to be reachable tells scan_mark nothing. */
    if (root || is_marked(graph, node))
        __atomic_store_n(&graph->states[target], BLOCK_REACHABLE, __ATOMIC_RELAXED);
    if (!options->keeps_edges && is_marked(graph, target))
        return;
    bool repeats = node == share->last_node && value == share->last_value;
    if (repeats && (!options->keeps_edges || word >= FIRST_FOLDED_WORD))
        return;
    share->last_node = node;
    share->last_value = value;
    graph->first_edge[node + 1]++;
    share->targets.items[share->targets.count++] = target;
    if (options->keeps_edges)
        share->places.items[share->places.count++] =
            (struct edge_place){MIN(word, EDGE_LAST_WORD), value != graph->blocks[target].address};
}

static bool make_room(struct share *share)
{
    size_t needed = share->targets.count + COUNT_OF(share->values);
    if (needed <= share->targets.capacity)
        return true;
    size_t edge_bytes = sizeof(uint32_t) + sizeof(struct edge_place);
    if (needed > UINT32_MAX || !headroom_can_spare(2 * needed * edge_bytes)) {
        *share->outcome = SCAN_OUT_OF_MEMORY;
        return false;
    }
    VEC_RESERVE(share->targets, needed);
    if (share->options->keeps_edges)
        VEC_RESERVE(share->places, needed);
    return true;
}

static void look_up_waiting(struct share *share)
{
    const struct block_index *index = share->graph->index;
    const uint32_t *cells[COUNT_OF(share->values)];
    size_t count = make_room(share) ? share->waiting : 0;
    share->waiting = 0;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(cells[i] = block_index_cell(index, share->values[i]));
    for (size_t i = 0; i < count; i++) {
        if (cells[i]) {
            __builtin_prefetch(&index->blocks[*cells[i]]);
            __builtin_prefetch(&share->graph->states[*cells[i]]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t target =
            cells[i] ? block_index_search(index, cells[i], share->values[i]) : SCAN_NONE;
        if (target != SCAN_NONE && target != share->origins[i] >> 32)
            add_edge(share, share->origins[i], target, share->values[i]);
    }
}

/* Where a read that begins in a node should end: it takes in the blocks that follow closely. */
static uint64_t choose_window_end(const struct share *share, uint32_t node, uint64_t start,
                                  uint64_t end)
{
    const struct heap_graph *graph = share->graph;
    uint64_t limit = start + WINDOW_BYTES;
    for (node++; node < share->end_node && node < graph->block_count && end < limit; node++) {
        const struct scan_block *block = &graph->blocks[node];
        if (block->address - end > WIDEST_GAP)
            break;
        end = block->address + block->size;
    }
    return MIN(end, limit) & -(uint64_t)SCAN_WORD;
}

/* Returns the first address from `start` on that is worth reading, and has it in the window; or
 * `end`. */
static __attribute__((noinline)) uint64_t move_window(struct share *share, uint32_t node,
                                                      uint64_t start, uint64_t end)
{
    const struct scan_memory *memory = &share->graph->memory;
    if (memory->skip && end - start > WINDOW_BYTES && !share->was_all_there)
        start = memory->skip(memory->context, start, end);
    if (share->deadline_ns && clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > share->deadline_ns)
        *share->outcome = SCAN_OUT_OF_TIME;
    if (start >= end || *share->outcome != SCAN_DONE)
        return end;
    share->window_start = start;
    share->window_end = choose_window_end(share, node, start, end);
    share->was_all_there =
        memory->read(memory->context, start, share->window, share->window_end - start);
    return start;
}

/* Reads the whole words of a part of a node that starts at `base`. */
static inline __attribute__((always_inline)) void
read_words(struct share *share, uint32_t node, uint64_t base, uint64_t start, uint64_t end)
{
    const uint64_t low = share->graph->index->low, span = share->graph->index->span;
    base = roundup(base, SCAN_WORD);
    start = roundup(start, SCAN_WORD);
    end &= -(uint64_t)SCAN_WORD;
    while (start < end) {
        if (start - share->window_start >= share->window_end - share->window_start &&
            (start = move_window(share, node, start, end)) == end)
            return;
        size_t count = MIN((MIN(end, share->window_end) - start) / SCAN_WORD, BATCH);
        const uint64_t *words = share->window + (start - share->window_start) / SCAN_WORD;
        uint64_t origin = (uint64_t)node << 32 | MIN((start - base) / SCAN_WORD, EDGE_LAST_WORD);
        size_t waiting = share->waiting;
        for (size_t i = 0; i < count; i++) {
            uint64_t value = words[i] & ADDRESS_MASK;
            share->values[waiting] = value;
            share->origins[waiting] = origin + i;
            waiting += value - low < span;
        }
        if ((share->waiting = waiting) >= BATCH)
            look_up_waiting(share);
        start += count * SCAN_WORD;
    }
}

/* The first block that ends after an address, or else their count. */
static uint32_t first_block_from(const struct heap_graph *graph, uint64_t address)
{
    uint32_t low = 0, high = graph->block_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (graph->blocks[middle].address + graph->blocks[middle].size > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void read_registers(struct share *share, uint32_t node, const struct scan_thread *thread)
{
    for (size_t i = 0; i < thread->word_count; i++) {
        share->values[share->waiting] = thread->words[i] & ADDRESS_MASK;
        share->origins[share->waiting] = (uint64_t)node << 32 | i;
        if (++share->waiting >= BATCH)
            look_up_waiting(share);
    }
}

static void read_root(struct share *share, uint32_t node)
{
    const struct heap_graph *graph = share->graph;
    const struct scan_root *root = &graph->roots[node - graph->block_count];
    if (root->kind == ROOT_REGISTERS) {
        read_registers(share, node, &graph->threads[root->thread]);
        return;
    }
    uint64_t start = root->start;
    for (uint32_t i = first_block_from(graph, start); start < root->end; i++) {
        uint64_t end =
            i < graph->block_count ? MIN(graph->blocks[i].address, root->end) : root->end;
        /* A short gap is likely to be one of many, so the window goes on past the block. */
        if (start < end && end - start < WIDEST_GAP && start >= share->window_end)
            move_window(share, node, start & -(uint64_t)SCAN_WORD,
                        MIN(start + WINDOW_BYTES, root->end));
        read_words(share, node, root->start, start, end);
        start = end < root->end ? graph->blocks[i].address + graph->blocks[i].size : end;
    }
}

static void *read_share(void *argument)
{
    struct share *share = argument;
    const struct heap_graph *graph = share->graph;
    if (share->options->cpu_limit_ns)
        share->deadline_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    share->window = xmalloc(WINDOW_BYTES);
    for (uint32_t node = share->first_node; node < share->end_node && !*share->outcome; node++) {
        if (node >= graph->block_count) {
            read_root(share, node);
        } else {
            const struct scan_block *block = &graph->blocks[node];
            read_words(share, node, block->address, block->address, block->address + block->size);
        }
    }
    look_up_waiting(share);
    free(share->window);
    return NULL;
}

static uint64_t work_of(const struct heap_graph *graph, uint32_t node)
{
    if (node < graph->block_count)
        return WORK_PER_NODE + graph->blocks[node].size;
    const struct scan_root *root = &graph->roots[node - graph->block_count];
    return WORK_PER_NODE + root->end - root->start;
}

typedef VEC(struct share *) share_list;

/* Divides a run of nodes into shares like `model`, and reads them side by side. */
static share_list read_nodes(const struct share *model, uint32_t first_node, uint32_t end_node)
{
    uint64_t work = 0, done = 0;
    for (uint32_t node = first_node; node < end_node; node++)
        work += work_of(model->graph, node);
    uint64_t count = MIN(MIN(model->options->thread_count, MAX_SHARES), work / WORK_WORTH_A_THREAD);
    share_list shares = {0};
    for (uint32_t node = first_node; node < end_node;) {
        struct share *share = memcpy(xmalloc(sizeof *share), model, sizeof *share);
        VEC_PUSH(shares, share);
        share->first_node = node;
        if (shares.count >= count)
            node = end_node;
        for (; node < end_node && (node == share->first_node || done < work / count * shares.count);
             node++)
            done += work_of(model->graph, node);
        share->end_node = node;
        share->job = node < end_node ? job_start("cairn-scan", read_share, share)
                                     : (struct job){read_share, .argument = share};
    }
    for (size_t i = shares.count; i--;)
        job_wait(shares.items[i]->job);
    return shares;
}

/* Appends to an array of `count` items, and frees `more`. */
static void *join_arrays(void *items, size_t count, void *more, size_t more_count, size_t size)
{
    if (!count) {
        free(items);
        return more;
    }
    items = xreallocarray(items, count + more_count, size);
    if (more_count)
        memcpy((char *)items + count * size, more, more_count * size);
    free(more);
    return items;
}

/* Moves their edges to the graph, which has `count`, and frees them. Returns the new count. */
static size_t take_edges(struct heap_graph *graph, size_t count, share_list shares)
{
    VEC_EACH (item, shares) {
        struct share *share = *item;
        size_t total = count + share->targets.count;
        if (total > UINT32_MAX || !headroom_can_spare(share->targets.count * sizeof(uint64_t)))
            *share->outcome = SCAN_OUT_OF_MEMORY;
        if (*share->outcome == SCAN_DONE) {
            graph->targets = join_arrays(graph->targets, count, share->targets.items,
                                         share->targets.count, sizeof *graph->targets);
            if (share->options->keeps_edges)
                graph->places = join_arrays(graph->places, count, share->places.items,
                                            share->places.count, sizeof *graph->places);
            count = total;
        } else {
            VEC_FREE(share->targets);
            VEC_FREE(share->places);
        }
        free(share);
    }
    VEC_FREE(shares);
    return count;
}

/* What is left of the limit, and never 0. */
static uint64_t time_left(const struct scan_options *options, uint64_t start_ns)
{
    uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return options->cpu_limit_ns ? MAX(options->cpu_limit_ns, used_ns + 1) - used_ns : 0;
}

/* An array that has grown has small pages, which slow down every walk that follows. */
static void *move_to_table(void *items, size_t count, size_t size)
{
    if (!headroom_can_spare(count * size))
        return items;
    void *table = memcpy(bulk_memory_table(count, size), items, count * size);
    free(items);
    return table;
}

enum scan_outcome scan_read(struct heap_graph *graph, const struct scan_options *options)
{
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint32_t node_count = graph_node_count(graph);
    graph->index = block_index_new(graph->blocks, graph->block_count);
    graph->states = bulk_memory_table(graph->block_count, sizeof *graph->states);
    graph->first_edge = bulk_memory_table((size_t)node_count + 1, sizeof *graph->first_edge);

    /* The roots come first, since the more is marked early, the fewer edges are kept. */
    _Atomic enum scan_outcome outcome = SCAN_DONE;
    struct share model = {graph, options, &outcome, .last_node = SCAN_NONE};
    model.deadline_ns = time_left(options, start_ns);
    share_list of_roots = read_nodes(&model, graph->block_count, node_count);
    model.deadline_ns = time_left(options, start_ns);
    share_list of_blocks = read_nodes(&model, 0, graph->block_count);
    take_edges(graph, take_edges(graph, 0, of_blocks), of_roots);
    for (uint32_t node = 0; node < node_count; node++)
        graph->first_edge[node + 1] += graph->first_edge[node];
    if (graph->places && outcome == SCAN_DONE) {
        size_t count = graph->first_edge[node_count];
        graph->targets = move_to_table(graph->targets, count, sizeof *graph->targets);
        graph->places = move_to_table(graph->places, count, sizeof *graph->places);
    }
    return outcome;
}

void scan_free(struct heap_graph *graph)
{
    block_index_free(graph->index);
    free(graph->states);
    free(graph->first_edge);
    free(graph->targets);
    free(graph->places);
    free(graph->ahead);
    graph->index = NULL;
    graph->states = NULL;
    graph->first_edge = graph->targets = graph->ahead = NULL;
    graph->places = NULL;
}
