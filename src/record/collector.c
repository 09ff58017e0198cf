#include "record/collector.h"

#include "base/memory.h"
#include "base/thread.h"
#include "record/drain/drain.h"
#include "record/perf/sampler.h"
#include "record/wall/wall_sampler.h"

#include <semaphore.h>

enum {
    /* Chasing a writer closely would take the ring's cache lines away from it. */
    BUSY_BYTES = WIRE_RING_BYTES / 8,
    /* A sampled heap sends a trickle, and each waking takes a CPU from a busy program. */
    TRICKLE_BYTES = 16 << 10,
    SHORTEST_SLEEP_NS = 1000000,
    LONGEST_SLEEP_NS = 16000000,
};

/* For the draining thread, once it has applied every event from before. */
struct request {
    struct snapshot *snapshot;
    const char *mark;
};

struct collector {
    struct ledger ledger;
    struct drain drain;
    struct channel *channel;
    struct monitor *monitor;
    struct namer *namer;
    struct sampler *sampler;   /* or NULL */
    struct wall_sampler *wall; /* or NULL */
    uint32_t command_pid;
    pthread_t thread; /* drains */
    struct errand sweeping;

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

static size_t run_round(struct collector *collector)
{
    size_t bytes = drain_round(&collector->drain);
    namer_feed(collector->namer, &collector->ledger.stacks);
    monitor_supply(collector->monitor, &collector->ledger);
    return bytes;
}

static void take_snapshot(struct collector *collector, struct snapshot *snapshot, bool is_final,
                          uint64_t kernel_cpu_ns)
{
    /* First, since it refers to stacks of the other's. */
    const struct census *census = collector->wall ? wall_sampler_pause(collector->wall) : NULL;
    const struct tasks *tasks = collector->sampler ? sampler_pause(collector->sampler) : NULL;
    snapshot_take(snapshot,
                  &(struct snapshot_sources){&collector->ledger, collector->monitor, tasks, census,
                                             collector->command_pid, is_final, kernel_cpu_ns});
    if (tasks)
        sampler_resume(collector->sampler);
    if (census)
        wall_sampler_resume(collector->wall);
    namer_feed(collector->namer, &collector->ledger.stacks);
}

static void answer(struct collector *collector, const struct request *request)
{
    if (request->mark)
        ledger_mark(&collector->ledger, request->mark);
    else
        take_snapshot(collector, request->snapshot, false, 0);
    sem_post(&collector->answered);
}

static void *run(void *argument)
{
    struct collector *collector = argument;
    struct wire_control *control = collector->channel->control;
    for (uint64_t sleep_ns = SHORTEST_SLEEP_NS;;) {
        control->doorbell = DOORBELL_AWAKE;
        if (collector->is_finishing)
            return NULL;
        const struct request *request = atomic_exchange(&collector->request, NULL);
        size_t bytes = run_round(collector);
        if (request)
            answer(collector, request);
        if (bytes > (collector->ledger.settings.sample_bytes ? TRICKLE_BYTES : 0))
            sleep_ns = SHORTEST_SLEEP_NS;
        else if (sleep_ns < LONGEST_SLEEP_NS)
            sleep_ns *= 2;
        if (bytes < BUSY_BYTES)
            sleep_unless_rung(control, sleep_ns);
    }
}

struct collector *collector_start(const struct collector_inputs *inputs)
{
    struct collector *collector = xcalloc(1, sizeof *collector);
    struct channel *channel = collector->channel = inputs->channel;
    collector->command_pid = inputs->pid;
    pthread_mutex_init(&collector->asking, NULL);
    sem_init(&collector->answered, 0, 0);
    ledger_init(&collector->ledger, &inputs->clock, inputs->agent_path ? inputs->agent_path : "");
    collector->ledger.settings = inputs->settings;
    if (inputs->agent_path)
        roster_expect(&collector->ledger.roster, NULL, inputs->program, false, 0);
    if (inputs->events)
        collector->sampler =
            sampler_start(inputs->events, &collector->ledger.stacks, &collector->ledger.pauses,
                          inputs->pid, inputs->settings.follows_children, inputs->clock.start_ns);
    if (inputs->settings.wall)
        collector->wall =
            wall_sampler_start(&collector->ledger, (pid_t)inputs->pid, inputs->elders);
    collector->monitor =
        monitor_start(channel->control, inputs->settings.heap && !inputs->settings.sample_bytes,
                      inputs->clock.start_ns);
    collector->namer = namer_start();
    drain_init(&collector->drain, &collector->ledger, channel, collector->monitor);
    collector->drain.requests.server = inputs->server;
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

void collector_mark(struct collector *collector, const char *name)
{
    ask(collector, (struct request){.mark = name});
}

void collector_set_trigger(struct collector *collector, struct trigger *trigger)
{
    collector->ledger.trigger = trigger;
}

bool collector_snapshot_at_trigger(struct collector *collector, struct snapshot *snapshot)
{
    if (!collector->ledger.roster.running.count)
        return false;
    take_snapshot(collector, snapshot, false, 0);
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
    collector->is_finishing = true;
    wire_wake_recorder(collector->channel->control);
    pthread_join(collector->thread, NULL);
    collector->drain.nobody_is_left = kernel_cpu_ns;
    run_round(collector);
    channel_shut(collector->channel);
    take_snapshot(collector, snapshot, true, kernel_cpu_ns);
    if (collector->sampler)
        sampler_stop(collector->sampler);
    if (collector->wall)
        wall_sampler_free(collector->wall);
    monitor_stop(collector->monitor);
    drain_free(&collector->drain);
    namer_end_run(collector->namer);
    collector->sweeping = errand_begin("cairn-sweeper", sweep, &collector->ledger);
}

struct namer *collector_namer(const struct collector *collector)
{
    return collector->namer;
}

void collector_free(struct collector *collector)
{
    namer_stop(collector->namer);
    errand_end(collector->sweeping);
    sem_destroy(&collector->answered);
    free(collector);
}
