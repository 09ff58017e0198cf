#include "record/scan/image_scan.h"

#include "base/memory.h"
#include "os/thread.h"
#include "os/time.h"
#include "record/scan/allocator.h"
#include "record/scan/block_list.h"
#include "scan/block_index.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PATIENCE_NS = 2000000000, /* for threads to stop */
    BRIEF_PATIENCE_NS = 250000000,
    FIRST_PAUSE_US = 100,
    LONGEST_PAUSE_US = 20000,
    /* What the quickest machines take. */
    LEAST_COST_NS = 100000,
    COST_PER_THREAD_NS = 30000,
    COST_PER_BLOCK_NS = 20,
    BYTES_PER_NS = 12,
    UNTOUCHED_BYTES_PER_NS = 4096,
};

#define SHORT_OF_MEMORY "the recorder lacks the memory; raise `ulimit -v`"
#define MOST_WRITABLE_BYTES ((uint64_t)4 << 40)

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
    attempt->clock_ns = thread_cpu_ns();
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
    return true;
}

/* Even memory that has never been touched takes time to pass over. */
static bool check_areas(struct attempt *attempt, const area_list *areas)
{
    uint64_t bytes = 0, limit_ns = attempt->order->cpu_limit_ns;
    VEC_EACH (area, *areas)
        bytes += area->is_writable ? area->end - area->start : 0;
    if (!areas->count)
        return FAIL(attempt->error, "it ended first");
    if (bytes > MOST_WRITABLE_BYTES)
        return FAIL(attempt->error, "it has over 4 TiB of writable memory, as sanitizers do");
    return !limit_ns || bytes / UNTOUCHED_BYTES_PER_NS < limit_ns ||
           FAIL(attempt->error, "that would take too long");
}

static bool find_roots(struct attempt *attempt, const held_thread_list *held)
{
    area_list areas = procfs_areas(attempt->memory.tid, false);
    bool has_threads =
        check_areas(attempt, &areas) &&
        (still_threads_read(&attempt->threads, attempt->image, &attempt->memory, &areas, held) ||
         FAIL(attempt->error, "it ended first"));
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
    return has_threads;
}

static bool read_edges(struct attempt *attempt)
{
    const struct scan_order *order = attempt->order;
    struct allocator_view view = {&order->ledger->stacks, attempt->image, &attempt->roots};
    allocator_keep_own_blocks(&view, &attempt->graph, &attempt->threads);
    count_cost(attempt);
    /* Marking is still to come. */
    uint64_t limit_ns = order->cpu_limit_ns - order->cpu_limit_ns / 4;
    uint64_t spent_ns = attempt->result->cost_ns;
    enum scan_outcome outcome =
        limit_ns && spent_ns >= limit_ns
            ? SCAN_OUT_OF_TIME
            : scan_read(&attempt->graph,
                        &(struct scan_options){
                            order->finder, threads_count_cpus(), limit_ns ? limit_ns - spent_ns : 0,
                            allocator_owns_word, &view, allocator_slack_rule(attempt->image)});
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

static bool is_any_moving(struct attempt *attempt, const held_thread_list *held)
{
    VEC_EACH (thread, *held)
        if (thread_is_moving(thread, &attempt->image->scan_layout, &attempt->memory))
            return true;
    return false;
}

/* With `held` NULL, its one thread waits for the recorder. */
static void read_still_process(const held_thread_list *held, void *context)
{
    struct attempt *attempt = context;
    start_clock(attempt);
    if (!process_memory_open(&attempt->memory, held ? held->items->id.tid : attempt->pid)) {
        error_format(attempt->error, errno == EACCES || errno == EPERM
                                         ? "Cairn may not read its memory; record it as root"
                                     : errno == ENOENT && procfs_is_alive(attempt->pid)
                                         ? "this kernel has no /proc/PID/pagemap"
                                         : "cannot read its memory: %m");
    } else if (catch_up(attempt)) {
        attempt->is_moving = held && is_any_moving(attempt, held);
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
static bool is_ready_to_hold(struct attempt *attempt)
{
    enum { LOOKS = 4, LOOK_US = 1000 };
    size_t most = MIN(LOOKS, attempt->order->cpu_limit_ns / 1000 / LOOK_US), looks = 0;
    number_list tids = procfs_threads(attempt->pid);
    bool is_ready = true;
    VEC_EACH (tid, tids)
        while (is_ready && thread_should_not_be_held((struct thread_id){attempt->pid, *tid}))
            if ((is_ready = looks < most) && ++looks)
                usleep(LOOK_US);
    VEC_FREE(tids);
    attempt->result->cost_ns += looks * LOOK_US * 1000;
    count_cost(attempt);
    return is_ready;
}

/* Threads that are in realloc get time to finish it. */
static bool hold_when_calm(struct attempt *attempt, uint64_t patience_ns)
{
    uint64_t deadline_ns = monotonic_ns() + patience_ns;
    for (unsigned pause_us = FIRST_PAUSE_US;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US)) {
        struct error refusal;
        attempt->is_moving = false;
        uint64_t start_ns = monotonic_ns();
        if (!threads_hold(attempt->pid, patience_ns, read_still_process, attempt, &refusal)) {
            attempt->result->cost_ns += monotonic_ns() - start_ns; /* it may have waited long */
            return FAIL(attempt->error, "%s", refusal.message);
        }
        if (!attempt->is_moving)
            return true;
        uint64_t limit_ns = attempt->order->cpu_limit_ns;
        attempt->result->cost_ns += (uint64_t)pause_us * 1000;
        if (monotonic_ns() > deadline_ns || (limit_ns && attempt->result->cost_ns > limit_ns))
            return FAIL(attempt->error, "a thread did not come out of realloc; try again");
        usleep(pause_us);
    }
}

/* False if its threads could not be held. */
static bool hold_and_read(struct attempt *attempt)
{
    const struct scan_order *order = attempt->order;
    if (order->cpu_limit_ns && !is_ready_to_hold(attempt))
        return FAIL(attempt->error, "a thread is in the middle of a transfer");
    order->control->image_to_scan = (uint32_t)order->image_id;
    bool was_held = hold_when_calm(attempt, order->cpu_limit_ns ? BRIEF_PATIENCE_NS : PATIENCE_NS);
    order->control->image_to_scan = 0;
    futex_wake(&order->control->image_to_scan);
    return was_held;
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
