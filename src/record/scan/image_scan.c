#include "record/scan/image_scan.h"

#include "base/memory.h"
#include "base/text.h"
#include "os/thread.h"
#include "os/time.h"
#include "record/scan/block_list.h"
#include "record/scan/roots.h"
#include "scan/block_index.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PATIENCE_NS = 2000000000, /* for threads to stop */
    BRIEF_PATIENCE_NS = 250000000,
    MOST_HOLDS = 20, /* while a thread is found in realloc */
    BRIEF_HOLDS = 3,
    MOST_NUDGES = 50,
    NUDGE_US = 20,
    /* What the quickest machines take. */
    LEAST_COST_NS = 100000,
    COST_PER_THREAD_NS = 30000,
    COST_PER_BLOCK_NS = 20,
    BYTES_PER_NS = 12,
    GLIBC_HEADER_BYTES = 16,
};

#define SHORT_OF_MEMORY "the recorder lacks the memory; raise `ulimit -v`"
#define MOST_ROOT_BYTES ((uint64_t)4 << 40)

struct attempt {
    const struct scan_order *order;
    struct image_scan *result;
    struct error *error;
    pid_t pid;
    bool is_read, is_moving;
    uint64_t clock_ns; /* of the thread at work, when the cost was last brought up to date */

    const struct image *image; /* once the ledger has caught up */
    struct process_memory memory;
    struct still_threads threads;
    struct process_roots roots;
    struct heap_graph graph;
    uint32_t *site_stacks;
    struct holder_search *search;
};

static void start_clock(struct attempt *attempt)
{
    attempt->clock_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void count_cost(struct attempt *attempt)
{
    uint64_t before_ns = attempt->clock_ns;
    start_clock(attempt);
    attempt->result->cost_ns += attempt->clock_ns - before_ns;
}

static bool has_gaps(const struct ledger *ledger)
{
    VEC_EACH (note, ledger->notes.list)
        if (note->reason >= REASON_GAP && note->reason != REASON_GAP + WIRE_GAP_SHELL)
            return true;
    return ledger->lost_events;
}

bool image_scan_check_ledger(const struct ledger *ledger, const struct image *image,
                             struct error *error)
{
    if (!ledger->settings.heap)
        return FAIL(error, "the heap is not being recorded; record it without --heap off");
    if (ledger->settings.sample_bytes)
        return FAIL(error, "the heap is sampled, so most blocks are unknown; use --heap exact");
    if (image->has_paused)
        return FAIL(error, "the blocks from between cairn_pause and cairn_resume are unknown");
    if (image->is_partly_seen || image->missed_frees || has_gaps(ledger) ||
        (image->unknown_frees && image->identity.origin == WIRE_ORIGIN_EXEC))
        return FAIL(error, "Cairn has seen only a part of its allocations and frees");
    return image->identity.outer_pid ||
           FAIL(error, "it is in a PID namespace that is cut off from Cairn; record inside that");
}

uint64_t image_scan_estimate_ns(const struct image *image)
{
    uint64_t bytes = image->tally.levels[SPACE_HEAP].live, rss;
    if (bytes / BYTES_PER_NS > LEAST_COST_NS &&
        procfs_rss((pid_t)image->identity.outer_pid, &rss, &(uint64_t){0}))
        bytes = MIN(bytes, rss);
    return LEAST_COST_NS + image->tally.running_threads.count * COST_PER_THREAD_NS +
           (image->blocks.count * COST_PER_BLOCK_NS + bytes / BYTES_PER_NS);
}

static bool is_in_allocator_library(const struct attempt *attempt, uint32_t module)
{
    VEC_EACH (loaded, attempt->image->modules)
        VEC_EACH (library, attempt->roots.allocator_libraries)
            if (loaded->module == module && loaded->start >= library->start &&
                loaded->start < library->end)
                return true;
    return false;
}

/* The outermost frame of a stack that is in an allocator's library, or 0. */
static uint32_t find_allocators_frame(const struct attempt *attempt, uint32_t stack)
{
    struct stacks *stacks = &attempt->order->ledger->stacks;
    const struct profile_stack *nodes = stacks->tree.nodes.items;
    uint32_t found = 0;
    pthread_mutex_lock(&stacks->lock);
    for (; stack; stack = nodes[stack].parent)
        if (is_in_allocator_library(attempt, stacks->locations.items[nodes[stack].location].module))
            found = stack;
    pthread_mutex_unlock(&stacks->lock);
    return found;
}

static bool is_from_allocators_start(const struct attempt *attempt, uint32_t stack)
{
    struct stacks *stacks = &attempt->order->ledger->stacks;
    const struct profile_stack *nodes = stacks->tree.nodes.items;
    uint32_t caller = nodes[find_allocators_frame(attempt, stack)].parent;
    if (!caller || caller == PROFILE_NONE)
        return false;
    pthread_mutex_lock(&stacks->lock);
    uint32_t module = stacks->locations.items[nodes[caller].location].module;
    bool is_loader = module != PROFILE_NONE &&
                     text_starts_with(basename(stacks->modules.items[module].path), "ld-linux");
    pthread_mutex_unlock(&stacks->lock);
    return is_loader;
}

/* tcmalloc drops a block as it starts. That is no leak of the program's. */
static void keep_allocators_blocks(struct attempt *attempt)
{
    enum { MOST_EARLY_SITES = 256 };
    bool is_allocators[MOST_EARLY_SITES] = {0};
    if (!attempt->roots.allocator_libraries.count)
        return;
    for (size_t i = 0; i < MIN(attempt->result->site_count, MOST_EARLY_SITES); i++)
        is_allocators[i] = is_from_allocators_start(attempt, attempt->site_stacks[i]);
    for (uint32_t i = 0; i < attempt->graph.block_count; i++) {
        const struct scan_block *block = &attempt->graph.blocks[i];
        if (block->site < MOST_EARLY_SITES && is_allocators[block->site])
            still_threads_add_pointer(&attempt->threads, block->address);
    }
}

/* glibc points to a free chunk by its header, whose first word the block before may use. The others
 * keep addresses of blocks that they have handed out since, beside those of blocks of their own. */
static bool is_allocators_word(void *context, const struct scan_root *root,
                               const struct scan_block *block, uint64_t value)
{
    const struct attempt *attempt = context;
    VEC_EACH (library, attempt->roots.allocator_libraries)
        if (root->start >= library->start && root->start < library->end)
            return !find_allocators_frame(attempt, attempt->site_stacks[block->site]);
    return value > block->address && value % GLIBC_HEADER_BYTES == 0 &&
           value + SCAN_WORD >= block->address + block->size;
}

static bool list_blocks(struct attempt *attempt)
{
    const struct image *image = attempt->image;
    if (!headroom_can_spare(image->blocks.count * SCAN_BYTES_PER_BLOCK))
        return FAIL(attempt->error, SHORT_OF_MEMORY);
    enum block_list_outcome outcome = block_list_make(&image->blocks, &attempt->graph);
    if (outcome == BLOCKS_OVERLAP)
        return FAIL(attempt->error, "some of its blocks overlap, so Cairn has missed frees");
    if (outcome == BLOCKS_PAST_LIMITS)
        return FAIL(attempt->error, "it has over 2 billion blocks, or one of 1 TiB or more");
    struct image_scan *result = attempt->result;
    result->bytes = image->tally.levels[SPACE_HEAP].live;
    result->site_count = image->tally.sites.count;
    attempt->site_stacks = xreallocarray(NULL, result->site_count, sizeof *attempt->site_stacks);
    for (size_t i = 0; i < result->site_count; i++)
        attempt->site_stacks[i] = image->tally.sites.items[i].stack;
    keep_allocators_blocks(attempt);
    return true;
}

static bool find_roots(struct attempt *attempt, const held_thread_list *held)
{
    area_list areas = procfs_areas(attempt->memory.tid, false);
    bool has_threads = areas.count && still_threads_read(&attempt->threads, attempt->image,
                                                         &attempt->memory, &areas, held);
    if (has_threads)
        attempt->roots =
            process_roots_find(attempt->image, &attempt->memory, &areas, &attempt->threads);
    areas_free(&areas);
    struct heap_graph *graph = &attempt->graph;
    graph->roots = attempt->roots.list.items;
    graph->root_count = (uint32_t)attempt->roots.list.count;
    graph->threads = attempt->threads.scanned.items;
    graph->thread_count = (uint32_t)attempt->threads.scanned.count;
    graph->memory = process_memory_reader(&attempt->memory);
    if (!has_threads)
        return FAIL(attempt->error, "it ended first");
    return attempt->roots.bytes <= MOST_ROOT_BYTES ||
           FAIL(attempt->error, "it has mapped over 4 TiB of writable memory, as sanitizers do");
}

static bool read_edges(struct attempt *attempt)
{
    const struct scan_order *order = attempt->order;
    count_cost(attempt);
    /* Marking is still to come, and costs less than all before it. */
    uint64_t limit_ns = order->cpu_limit_ns - order->cpu_limit_ns / 8;
    uint64_t spent_ns = attempt->result->cost_ns;
    enum scan_outcome outcome =
        limit_ns && spent_ns >= limit_ns
            ? SCAN_OUT_OF_TIME
            : scan_read(&attempt->graph, &(struct scan_options){order->finder, threads_count_cpus(),
                                                                limit_ns ? limit_ns - spent_ns : 0,
                                                                is_allocators_word, attempt});
    if (outcome == SCAN_OUT_OF_TIME)
        return FAIL(attempt->error, "that would take too long");
    return outcome == SCAN_DONE ||
           FAIL(attempt->error, "the recorder lacks the memory for so many pointers");
}

static void mark(struct attempt *attempt)
{
    struct image_scan *result = attempt->result;
    result->sums = xcalloc(result->site_count, sizeof *result->sums);
    scan_mark(&attempt->graph, result->sums);
}

static bool begin_holders(struct attempt *attempt)
{
    mark(attempt);
    attempt->search = holders_begin(attempt->order->finder, attempt->pid, &attempt->graph,
                                    attempt->site_stacks, attempt->result->site_count);
    return attempt->search ||
           FAIL(attempt->error, "the recorder lacks the memory, or a file of its was overwritten");
}

/* Memory that has gone reads as zeros, which would make everything lost. */
static bool was_still(struct attempt *attempt, const held_thread_list *held)
{
    bool is_there =
        held ? process_memory_word(&attempt->memory, attempt->image->scan_layout.first_state) != 0
             : agent_is_waiting(attempt->image, &attempt->memory);
    return is_there || FAIL(attempt->error, "it ended first");
}

static bool catch_up(struct attempt *attempt)
{
    const struct scan_order *order = attempt->order;
    count_cost(attempt);
    order->catch_up.run(order->catch_up.context);
    start_clock(attempt);
    attempt->image = lineage_find(&order->ledger->lineage, order->image_id);
    if (headroom_is_short)
        return FAIL(attempt->error, SHORT_OF_MEMORY);
    return attempt->image ? image_scan_check_ledger(order->ledger, attempt->image, attempt->error)
                          : FAIL(attempt->error, "it ended first");
}

static bool are_all_held(pid_t pid, const held_thread_list *held)
{
    struct thread_status leader;
    return thread_read_status((struct thread_id){pid, pid}, &leader) &&
           leader.thread_count == held->count + (leader.state == 'Z');
}

/* Lets each thread that is in realloc run until it is caught elsewhere. That may fail, as when it
 * waits for a lock that a held thread has. */
static bool leave_realloc(struct attempt *attempt, const held_thread_list *held)
{
    const struct wire_scan_layout layout = attempt->image->scan_layout;
    bool has_run = false;
    VEC_EACH (thread, *held) {
        for (int i = 0; thread_is_moving(thread, &layout, &attempt->memory); i++) {
            if (i == MOST_NUDGES)
                return false;
            thread_release(thread);
            usleep(NUDGE_US);
            has_run = true;
            if (thread_should_not_be_held(thread->id) ||
                thread_hold(thread->id, thread) != HOLD_DONE || !catch_up(attempt))
                return false;
        }
    }
    return !has_run || are_all_held(attempt->pid, held);
}

/* With `held` NULL, its one thread waits for the recorder. */
static void read_still_process(const held_thread_list *held, void *context)
{
    struct attempt *attempt = context;
    start_clock(attempt);
    if (!process_memory_open(&attempt->memory, held ? held->items->id.tid : attempt->pid)) {
        error_format(attempt->error, errno == EACCES || errno == EPERM
                                         ? "Cairn may not read its memory; record it as root"
                                         : "cannot read its memory: %m");
    } else if (catch_up(attempt)) {
        attempt->is_moving = held && !leave_realloc(attempt, held);
        attempt->is_read = !attempt->is_moving && find_roots(attempt, held) &&
                           list_blocks(attempt) && read_edges(attempt) &&
                           (!attempt->order->finder || begin_holders(attempt)) &&
                           was_still(attempt, held);
    }
    process_memory_close(&attempt->memory);
    attempt->result->cost_ns += held ? held->count * COST_PER_THREAD_NS : 0;
    count_cost(attempt);
}

/* Within a budget there is no time to wait until a transfer is over. */
static bool is_ready_to_hold(pid_t pid)
{
    enum { LOOKS = 4, LOOK_US = 1000 };
    number_list tids = procfs_threads(pid);
    size_t looks = 0;
    VEC_EACH (tid, tids)
        while (looks < LOOKS && thread_should_not_be_held((struct thread_id){pid, *tid}) && ++looks)
            usleep(LOOK_US);
    VEC_FREE(tids);
    return looks < LOOKS;
}

/* False if its threads could not be held. */
static bool hold_and_read(struct attempt *attempt)
{
    bool is_brief = attempt->order->cpu_limit_ns;
    if (is_brief && !is_ready_to_hold(attempt->pid))
        return FAIL(attempt->error, "a thread is in the middle of a transfer");
    for (int i = 0; i < (is_brief ? BRIEF_HOLDS : MOST_HOLDS); i++) {
        struct error refusal;
        attempt->is_moving = false;
        if (!threads_hold(attempt->pid, is_brief ? BRIEF_PATIENCE_NS : PATIENCE_NS,
                          read_still_process, attempt, &refusal))
            return FAIL(attempt->error, "%s", refusal.message);
        if (!attempt->is_moving)
            return true;
        usleep(NUDGE_US);
    }
    return FAIL(attempt->error, "a thread did not come out of realloc; try again");
}

/* A lone thread that waits for the recorder needs no ptrace, so it can be scanned under a debugger
 * and where ptrace is forbidden. */
static void read_process(struct attempt *attempt, const struct image *image)
{
    struct thread_status status;
    bool is_lone = thread_read_status((struct thread_id){attempt->pid, attempt->pid}, &status) &&
                   status.thread_count == 1 && process_memory_open(&attempt->memory, attempt->pid);
    is_lone = is_lone && agent_is_waiting(image, &attempt->memory);
    process_memory_close(&attempt->memory);
    count_cost(attempt);
    /* Unless the order says so, it may be about to go on. */
    if ((is_lone && attempt->order->is_waiting) || (!hold_and_read(attempt) && is_lone))
        read_still_process(NULL, attempt);
    start_clock(attempt);
}

bool image_scan_take(struct image_scan *result, const struct scan_order *order, struct error *error)
{
    *result = (struct image_scan){0};
    struct attempt attempt = {order, result, error, .memory = {.pagemap = -1, .file = -1}};
    if (order->finder) /* which may have files to read first */
        order->catch_up.run(order->catch_up.context);
    start_clock(&attempt);
    const struct image *image = lineage_find(&order->ledger->lineage, order->image_id);
    if (!image) {
        error_format(error, "it ended first");
    } else if (image_scan_check_ledger(order->ledger, image, error)) {
        attempt.pid = (pid_t)image->identity.outer_pid;
        if (order->finder)
            holder_finder_prepare(order->finder, attempt.pid);
        read_process(&attempt, image);
    }
    if (order->on_read)
        order->on_read(order->context);
    still_threads_free(&attempt.threads);
    process_roots_free(&attempt.roots);
    if (attempt.is_read && !order->finder)
        mark(&attempt);
    block_index_free(attempt.graph.index);
    attempt.graph.index = NULL;
    if (attempt.search && !holders_end(attempt.search, &result->forest) && attempt.is_read)
        attempt.is_read = FAIL(error, SHORT_OF_MEMORY);
    scan_free(&attempt.graph);
    free(attempt.graph.blocks);
    free(attempt.site_stacks);
    count_cost(&attempt);
    return attempt.is_read;
}

void image_scan_free(struct image_scan *result)
{
    free(result->sums);
    holder_forest_free(&result->forest);
}
