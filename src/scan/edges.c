/* Finds the edges. Following pointers through another process would cost a system call a block, so
 * all memory is read once, from the lowest address up, and the pointers are followed afterwards. */
#include "scan/scan.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "os/thread.h"
#include "os/time.h"
#include "scan/block_index.h"
#include "scan/shares.h"

#include <sys/param.h>

enum {
    WINDOW_BYTES = 128 << 10, /* stays in the processor's cache */
    WIDEST_GAP = 8 << 10,     /* between blocks, that is cheaper to read than to leave out */
    BATCH = 256,
    MAX_THREADS = 8,
    /* From this word of a node on, a run of equal pointers makes one edge. */
    FIRST_FOLDED_WORD = 512,
};

/* AArch64 ignores the top byte of an address, so programs keep tags there. */
#if defined(__aarch64__)
#define ADDRESS_MASK (UINT64_MAX >> 8)
#else
#define ADDRESS_MASK UINT64_MAX
#endif

/* One thread's state, as it reads one share after another. */
struct reader {
    struct heap_graph *graph;
    const struct scan_options *options;
    struct shares *shares;
    struct share *share;
    uint64_t deadline_ns; /* by the thread's CPU clock; 0: none */

    uint64_t *window, window_start, window_end;
    bool was_all_there; /* in the window, so the memory after it probably is too */
    /* Words that may be pointers wait here, so that their cache misses overlap. */
    size_t waiting;
    uint64_t values[2 * BATCH], origins[2 * BATCH]; /* each origin is a node and a word in it */
    uint64_t last_value;
    uint32_t last_node;
};

/* Other threads mark blocks meanwhile, and any mark that is seen is true. */
static bool is_marked(const struct heap_graph *graph, uint32_t block)
{
    return __atomic_load_n(&graph->states[block], __ATOMIC_RELAXED) == BLOCK_REACHABLE;
}

static void add_edge(struct reader *reader, uint64_t origin, uint32_t target, uint64_t value)
{
    struct heap_graph *graph = reader->graph;
    const struct scan_options *options = reader->options;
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
    bool repeats = node == reader->last_node && value == reader->last_value;
    if (repeats && (!options->keeps_edges || word >= FIRST_FOLDED_WORD))
        return;
    reader->last_node = node;
    reader->last_value = value;
    if (!reader->share->is_part)
        graph->first_edge[node + 1]++;
    reader->share->targets.items[reader->share->targets.count++] = target;
    if (options->keeps_edges)
        reader->share->places.items[reader->share->places.count++] =
            (struct edge_place){MIN(word, EDGE_LAST_WORD), value != graph->blocks[target].address};
}

static bool make_room(struct reader *reader)
{
    size_t needed = reader->share->targets.count + COUNT_OF(reader->values);
    if (needed <= reader->share->targets.capacity)
        return true;
    size_t edge_bytes = sizeof(uint32_t) + sizeof(struct edge_place);
    if (needed > UINT32_MAX || !headroom_can_spare(2 * needed * edge_bytes)) {
        reader->shares->outcome = SCAN_OUT_OF_MEMORY;
        return false;
    }
    VEC_RESERVE(reader->share->targets, needed);
    if (reader->options->keeps_edges)
        VEC_RESERVE(reader->share->places, needed);
    return true;
}

static void look_up_waiting(struct reader *reader)
{
    const struct block_index *index = reader->graph->index;
    const uint32_t *cells[COUNT_OF(reader->values)];
    size_t count = make_room(reader) ? reader->waiting : 0;
    reader->waiting = 0;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(cells[i] = block_index_cell(index, reader->values[i]));
    for (size_t i = 0; i < count; i++) {
        if (cells[i]) {
            __builtin_prefetch(&index->blocks[cells[i][0]]);
            __builtin_prefetch(&index->blocks[cells[i][1]]);
            __builtin_prefetch(&reader->graph->states[*cells[i]]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t target =
            cells[i] ? block_index_search(index, cells[i], reader->values[i]) : SCAN_NONE;
        if (target != SCAN_NONE && target != reader->origins[i] >> 32)
            add_edge(reader, reader->origins[i], target, reader->values[i]);
    }
}

/* Where a read that begins in a node should end: it takes in the blocks that follow closely. */
static uint64_t choose_window_end(const struct reader *reader, uint32_t node, uint64_t start,
                                  uint64_t end)
{
    const struct heap_graph *graph = reader->graph;
    uint64_t limit = start + WINDOW_BYTES;
    for (node++; node < reader->share->end_node && node < graph->block_count && end < limit;
         node++) {
        const struct scan_block *block = &graph->blocks[node];
        if (block->address - end > WIDEST_GAP)
            break;
        end = block->address + block->size;
    }
    return MIN(end, limit) & -(uint64_t)SCAN_WORD;
}

/* Returns the first address from `start` on that is worth reading, and has it in the window; or
 * `end`. */
static __attribute__((noinline)) uint64_t move_window(struct reader *reader, uint32_t node,
                                                      uint64_t start, uint64_t end)
{
    const struct scan_memory *memory = &reader->graph->memory;
    if (memory->skip && end - start > WINDOW_BYTES && !reader->was_all_there)
        start = memory->skip(memory->context, start, end);
    if (reader->deadline_ns && thread_cpu_ns() > reader->deadline_ns)
        reader->shares->outcome = SCAN_OUT_OF_TIME;
    if (start >= end || reader->shares->outcome != SCAN_DONE)
        return end;
    reader->window_start = start;
    reader->window_end = choose_window_end(reader, node, start, end);
    reader->was_all_there =
        memory->read(memory->context, start, reader->window, reader->window_end - start);
    return start;
}

/* Reads the whole words of a part of a node that starts at `base`. */
static inline __attribute__((always_inline)) void
read_words(struct reader *reader, uint32_t node, uint64_t base, uint64_t start, uint64_t end)
{
    const uint64_t low = reader->graph->index->low, span = reader->graph->index->span;
    base = roundup(base, SCAN_WORD);
    start = roundup(start, SCAN_WORD);
    end &= -(uint64_t)SCAN_WORD;
    while (start < end) {
        if (start - reader->window_start >= reader->window_end - reader->window_start &&
            (start = move_window(reader, node, start, end)) == end)
            return;
        size_t count = MIN((MIN(end, reader->window_end) - start) / SCAN_WORD, BATCH);
        const uint64_t *words = reader->window + (start - reader->window_start) / SCAN_WORD;
        uint64_t origin = (uint64_t)node << 32 | MIN((start - base) / SCAN_WORD, EDGE_LAST_WORD);
        size_t waiting = reader->waiting;
        for (size_t i = 0; i < count; i++) {
            uint64_t value = words[i] & ADDRESS_MASK;
            reader->values[waiting] = value;
            reader->origins[waiting] = origin + i;
            waiting += value - low < span;
        }
        if ((reader->waiting = waiting) >= BATCH)
            look_up_waiting(reader);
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

static void read_registers(struct reader *reader, uint32_t node, const struct scan_thread *thread)
{
    for (size_t i = 0; i < thread->word_count; i++) {
        reader->values[reader->waiting] = thread->words[i] & ADDRESS_MASK;
        reader->origins[reader->waiting] = (uint64_t)node << 32 | i;
        if (++reader->waiting >= BATCH)
            look_up_waiting(reader);
    }
}

static void read_root(struct reader *reader, uint32_t node, uint64_t start, uint64_t root_end)
{
    const struct heap_graph *graph = reader->graph;
    uint64_t base = graph_node_start(graph, node);
    for (uint32_t i = first_block_from(graph, start); start < root_end; i++) {
        uint64_t end = i < graph->block_count ? MIN(graph->blocks[i].address, root_end) : root_end;
        /* A short gap is likely to be one of many, so the window goes on past the block. */
        if (start < end && end - start < WIDEST_GAP && start >= reader->window_end)
            move_window(reader, node, start & -(uint64_t)SCAN_WORD,
                        MIN(start + WINDOW_BYTES, root_end));
        read_words(reader, node, base, start, end);
        start = end < root_end ? graph->blocks[i].address + graph->blocks[i].size : end;
    }
}

static uint64_t end_of_slack(const struct reader *reader, uint32_t node)
{
    const struct scan_block *block = &reader->graph->blocks[node];
    return MIN(block->address + block->size + reader->options->slack_of(block->size),
               node + 1 < reader->graph->block_count ? block[1].address : UINT64_MAX);
}

static void read_share(struct reader *reader)
{
    const struct heap_graph *graph = reader->graph;
    const struct share share = *reader->share;
    for (uint32_t node = share.first_node; node < share.end_node && !reader->shares->outcome;
         node++) {
        uint64_t base = graph_node_start(graph, node);
        uint64_t start = share.is_part ? share.start : base;
        uint64_t end = share.is_part ? share.end : base + graph_node_size(graph, node);
        const struct scan_root *root =
            node < graph->block_count ? NULL : &graph->roots[node - graph->block_count];
        if (!root && reader->options->slack_of && end == base + graph->blocks[node].size)
            end = end_of_slack(reader, node);
        if (!root)
            read_words(reader, node, base, start, end);
        else if (root->kind == ROOT_REGISTERS)
            read_registers(reader, node, &graph->threads[root->thread]);
        else
            read_root(reader, node, start, end);
    }
    look_up_waiting(reader);
}

static void *read_shares(void *argument)
{
    struct reader *reader = memcpy(xmalloc(sizeof *reader), argument, sizeof *reader);
    if (reader->deadline_ns)
        reader->deadline_ns += thread_cpu_ns();
    reader->window = xmalloc(WINDOW_BYTES);
    while ((reader->share = shares_take(reader->shares)))
        read_share(reader);
    free(reader->window);
    free(reader);
    return NULL;
}

/* `start_ns` is when the calling thread began the scan, by its CPU clock. */
static void read_nodes(struct reader *model, uint32_t first_node, uint32_t end_node,
                       uint64_t start_ns)
{
    const struct scan_options *options = model->options;
    size_t count = shares_divide(model->shares, model->graph, first_node, end_node,
                                 MIN(MAX(options->thread_count, 1), MAX_THREADS));
    uint64_t used_ns = thread_cpu_ns() - start_ns;
    if (options->cpu_limit_ns)
        model->deadline_ns = MAX(options->cpu_limit_ns, used_ns + 1) - used_ns;
    struct job helpers[MAX_THREADS];
    for (size_t i = 1; i < count; i++)
        helpers[i] = job_start("cairn-scan", read_shares, model);
    read_shares(model);
    for (size_t i = 1; i < count; i++)
        job_wait(helpers[i]);
}

enum scan_outcome scan_read(struct heap_graph *graph, const struct scan_options *options)
{
    uint64_t start_ns = thread_cpu_ns();
    uint32_t node_count = graph_node_count(graph);
    graph->index = block_index_new(graph->blocks, graph->block_count);
    graph->states = bulk_memory_table(graph->block_count, sizeof *graph->states);
    graph->first_edge = bulk_memory_lazy_table((size_t)node_count + 1, sizeof *graph->first_edge);

    /* The roots come first, since the more is marked early, the fewer edges are kept. */
    struct shares shares = {0};
    struct reader model = {graph, options, &shares, .last_node = SCAN_NONE};
    read_nodes(&model, graph->block_count, node_count, start_ns);
    read_nodes(&model, 0, graph->block_count, start_ns);
    shares_join(&shares, graph, options->keeps_edges);
    return shares.outcome;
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
