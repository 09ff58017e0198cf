#include "record/collector/collector.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "os/thread.h"
#include "record/counts/call_counts.h"
#include "record/cpu/tracker.h"
#include "record/drain/drain.h"
#include "record/scan/scanner.h"
#include "record/wall/tracker.h"

#include <semaphore.h>

enum {
    /* Chasing a writer closely would take the ring's cache lines away from it. */
    BUSY_BYTES = WIRE_BUFFER_BYTES / 8,
    /* A sampled heap sends a trickle, and each waking takes a CPU from a busy program. */
    TRICKLE_BYTES = 16 << 10,
    SHORTEST_SLEEP_NS = 1000000,
    LONGEST_SLEEP_NS = 16000000,
    HEADROOM_PER_STACK = 48,
};

/* For the draining thread, once it has applied every event from before. */
struct request {
    struct snapshot *snapshot;
    const char *mark;
    bool ends_interval, counts_pages;
    struct error *scan_error; /* for a snapshot with holders; otherwise NULL */
    struct trigger *trigger;  /* with neither a snapshot nor a mark; may be NULL */
};

struct collector {
    struct ledger ledger;
    struct drain drain;
    struct channel *channel;
    struct monitor *monitor;
    struct symbolizer *symbolizer;
    struct scanner *scanner;
    struct cpu_tracker *sampler; /* or NULL */
    struct wall_tracker *wall;   /* or NULL */
    uint32_t command_pid;
    pthread_t thread; /* drains */
    struct job sweeping;
    struct snapshot last_interval;
    size_t stack_count; /* that the headroom allows for */
    _Atomic bool ran_out_of_memory;

    pthread_mutex_t asking; /* held by the one thread whose request is under way */
    _Atomic(const struct request *) request;
    sem_t answered;
    _Atomic bool is_finishing;
};

static void sleep_unless_rung(struct wire_control *control, uint64_t nanoseconds)
{
    uint32_t awake = DOORBELL_AWAKE;
    if (atomic_compare_exchange_strong(&control->doorbell, &awake, DOORBELL_ASLEEP))
        futex_wait(&control->doorbell, DOORBELL_ASLEEP, nanoseconds);
}

static void allow_for_stacks(struct collector *collector, size_t count)
{
    headroom_add(((ptrdiff_t)count - (ptrdiff_t)collector->stack_count) * HEADROOM_PER_STACK);
    collector->stack_count = count;
}

static size_t run_round(struct collector *collector)
{
    if (collector->ran_out_of_memory)
        return 0;
    size_t bytes = drain_round(&collector->drain);
    allow_for_stacks(collector, collector->ledger.stacks.tree.nodes.count);
    if (collector->drain.was_cut_short) {
        collector->ran_out_of_memory = true;
        if (collector->sampler)
            perf_events_stop(collector->sampler->events);
        channel_abandon(collector->channel);
        return 0;
    }
    symbolizer_feed(collector->symbolizer, &collector->ledger.stacks);
    monitor_supply(collector->monitor, &collector->ledger);
    return bytes;
}

static void catch_up(void *context)
{
    struct collector *collector = context;
    run_round(collector);
    drain_suspend(&collector->drain);
}

static void take_snapshot(struct collector *collector, struct request request, bool is_final,
                          uint64_t kernel_cpu_ns)
{
    struct snapshot *snapshot = request.snapshot;
    uint64_t start_ns = thread_cpu_ns();
    struct wall_tracker *wall = collector->wall;
    struct cpu_tracker *cpu = collector->sampler;
    drain_suspend(&collector->drain);
    if (request.counts_pages && !collector->ran_out_of_memory)
        monitor_begin_snapshot(collector->monitor, &collector->ledger);
    if (wall) /* first, since it refers to stacks of the other's */
        wall_sampler_lock(wall);
    if (cpu)
        cpu_sampler_lock(cpu);
    if (is_final) {
        symbolizer_feed(collector->symbolizer, &collector->ledger.stacks);
        symbolizer_end_run(collector->symbolizer);
    }
    snapshot_take(snapshot, &(struct snapshot_sources){&collector->ledger, collector->monitor, cpu,
                                                       wall, collector->command_pid, is_final,
                                                       request.ends_interval, kernel_cpu_ns});
    scanner_end_snapshot(collector->scanner, &snapshot->profile);
    monitor_end_snapshot(collector->monitor);
    if (cpu)
        pthread_mutex_unlock(&cpu->lock);
    if (wall)
        pthread_mutex_unlock(&wall->lock);
    symbolizer_feed(collector->symbolizer, &collector->ledger.stacks);
    snapshot->copying_ns = thread_cpu_ns() - start_ns;
    if (collector->ran_out_of_memory)
        notes_add(&snapshot->profile.notes, NOTE_DATA_MISSING,
                  "Recording stopped early: the recorder ran out of memory, and the program ran on "
                  "without it. Raise `ulimit -v` and `ulimit -d`, or use --heap sampled.");
}

static void answer(struct collector *collector, const struct request *request)
{
    if (request->mark) {
        ledger_mark(&collector->ledger, request->mark);
        scanner_mark(collector->scanner, request->mark);
    } else if (!request->snapshot) {
        ledger_begin_heap(&collector->ledger, request->trigger);
    } else {
        if (request->scan_error && scanner_begin_snapshot(collector->scanner, request->scan_error))
            *request->scan_error = (struct error){0};
        take_snapshot(collector, *request, false, 0);
    }
    sem_post(&collector->answered);
}

static void *run(void *argument)
{
    struct collector *collector = argument;
    struct wire_control *control = collector->channel->control;
    bulk_memory_open_arena();
    for (uint64_t sleep_ns = SHORTEST_SLEEP_NS;;) {
        control->doorbell = DOORBELL_AWAKE;
        if (collector->is_finishing)
            return NULL;
        const struct request *request = atomic_exchange(&collector->request, NULL);
        size_t bytes = run_round(collector);
        scanner_serve(collector->scanner);
        if (request)
            answer(collector, request);
        if (bytes > (collector->ledger.settings.sample_bytes ? TRICKLE_BYTES : 0))
            sleep_ns = SHORTEST_SLEEP_NS;
        else if (sleep_ns < LONGEST_SLEEP_NS)
            sleep_ns *= 2;
        if (bytes < BUSY_BYTES && !scanner_has_waiters(collector->scanner))
            sleep_unless_rung(control, sleep_ns);
    }
}

size_t collector_count_threads(const struct record_settings *settings)
{
    enum { ALWAYS = 3 }; /* the drain, the monitor and the symbolizer */
    return ALWAYS + (size_t)(settings->cpu == PROFILE_CPU_PERF) + settings->wall;
}

struct collector *collector_start(const struct collector_inputs *inputs)
{
    struct collector *collector = xcalloc(1, sizeof *collector);
    struct channel *channel = collector->channel = inputs->channel;
    collector->command_pid = inputs->pid;
    pthread_mutex_init(&collector->asking, NULL);
    sem_init(&collector->answered, 0, 0);
    ledger_init(&collector->ledger, &inputs->clock);
    collector->ledger.settings = inputs->settings;
    collector->ledger.plans = &channel->control->plans;
    collector->ledger.plan_server = inputs->plan_server;
    if (inputs->count_plans)
        collector->ledger.calls = call_counts_new(&collector->ledger, channel, inputs->count_plans);
    if (inputs->program)
        lineage_expect(&collector->ledger.lineage, NULL, inputs->program, false, 0);
    struct sampler_inputs shared = {&collector->ledger.stacks,
                                    &collector->ledger.pauses,
                                    &collector->ledger.processes,
                                    inputs->settings,
                                    inputs->pid,
                                    inputs->clock.start_ns,
                                    inputs->attached,
                                    &collector->ledger.lock_inquiry};
    lock_inquiry_init(shared.lock_inquiry, &channel->control->lock_questions);
    if (inputs->events)
        collector->sampler = cpu_sampler_start(inputs->events, &shared);
    if (inputs->settings.wall)
        collector->wall = wall_sampler_start(&shared, inputs->events, inputs->adopts_orphans);
    collector->monitor =
        monitor_start(channel->control, inputs->settings.heap, inputs->pid, inputs->clock.start_ns);
    monitor_attach(collector->monitor, &inputs->attached, settings_need_agent(&inputs->settings));
    collector->symbolizer = symbolizer_start();
    drain_init(&collector->drain, &collector->ledger, channel, collector->monitor);
    collector->drain.requests.server = inputs->server;
    collector->drain.requests.scanner = collector->scanner =
        scanner_new(&collector->ledger, collector->monitor, channel->control, inputs->pid,
                    (struct catch_up){catch_up, collector});
    collector->drain.life_watcher =
        (struct life_watcher){cpu_sampler_last_alive_ns, collector->sampler};
    collector->thread = start_thread("cairn-drain", run, collector);
    return collector;
}

static void ask(struct collector *collector, struct request request)
{
    pthread_mutex_lock(&collector->asking);
    collector->request = &request;
    wire_wake_recorder(collector->channel->control);
    while (sem_wait(&collector->answered) < 0)
        ;
    pthread_mutex_unlock(&collector->asking);
}

void collector_snapshot(struct collector *collector, struct snapshot *snapshot)
{
    ask(collector, (struct request){.snapshot = snapshot});
}

void collector_snapshot_with_pages(struct collector *collector, struct snapshot *snapshot)
{
    ask(collector, (struct request){snapshot, .counts_pages = true});
}

bool collector_snapshot_with_holders(struct collector *collector, struct snapshot *snapshot,
                                     struct error *error)
{
    ask(collector, (struct request){snapshot, .counts_pages = true, .scan_error = error});
    return !*error->message;
}

bool collector_finds_holders(const struct collector *collector)
{
    return collector->ledger.settings.scans == SCAN_FOR_HOLDERS;
}

void collector_end_interval(struct collector *collector, struct snapshot *snapshot)
{
    ask(collector, (struct request){snapshot, .ends_interval = true});
}

void collector_mark(struct collector *collector, const char *name)
{
    ask(collector, (struct request){.mark = name});
}

void collector_begin_heap(struct collector *collector, struct trigger *trigger)
{
    ask(collector, (struct request){.trigger = trigger});
}

bool collector_snapshot_at_trigger(struct collector *collector, struct snapshot *snapshot)
{
    if (!collector->ledger.lineage.running.count)
        return false;
    take_snapshot(collector, (struct request){.snapshot = snapshot}, false, 0);
    return true;
}

/* Freeing a large ledger takes a while, and saving need not wait for it. */
static void *sweep(void *ledger)
{
    ledger_free(ledger);
    return NULL;
}

void collector_finish(struct collector *collector, uint64_t kernel_cpu_ns,
                      struct snapshot *snapshot)
{
    requests_close(&collector->drain.requests);
    if (collector->wall)
        wall_sampler_finish(collector->wall);
    if (collector->ledger.settings.attached_pid)
        monitor_read_attached(collector->monitor);
    collector->is_finishing = true;
    wire_wake_recorder(collector->channel->control);
    pthread_join(collector->thread, NULL);
    collector->drain.nobody_is_left = kernel_cpu_ns;
    run_round(collector);
    scanner_serve(collector->scanner);
    if (collector_finds_holders(collector))
        scanner_begin_snapshot(collector->scanner, &(struct error){0});
    channel_shut(collector->channel);
    if (collector->ledger.has_intervals)
        take_snapshot(collector, (struct request){&collector->last_interval, .ends_interval = true},
                      false, 0);
    take_snapshot(collector, (struct request){snapshot, .counts_pages = true}, true, kernel_cpu_ns);
    if (collector->sampler)
        cpu_sampler_stop(collector->sampler);
    if (collector->wall)
        wall_tracker_free(collector->wall);
    scanner_free(collector->scanner);
    monitor_stop(collector->monitor);
    drain_free(&collector->drain);
    allow_for_stacks(collector, 0);
    if (headroom_is_short) /* saving needs that memory */
        sweep(&collector->ledger);
    else
        collector->sweeping = job_start("cairn-sweeper", sweep, &collector->ledger);
}

const struct profile *collector_last_interval(const struct collector *collector)
{
    return collector->last_interval.profile.points.count ? &collector->last_interval.profile : NULL;
}

bool collector_ran_out_of_memory(const struct collector *collector)
{
    return collector->ran_out_of_memory;
}

struct symbolizer *collector_symbolizer(const struct collector *collector)
{
    return collector->symbolizer;
}

void collector_free(struct collector *collector)
{
    symbolizer_stop(collector->symbolizer);
    if (collector->sweeping.run)
        job_wait(collector->sweeping);
    call_counts_free(collector->ledger.calls);
    profile_free(&collector->last_interval.profile);
    sem_destroy(&collector->answered);
    free(collector);
}
