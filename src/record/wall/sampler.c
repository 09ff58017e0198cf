/* The thread that polls the program's threads through /proc. */
#include "record/wall/tracker.h"

#include "base/memory.h"
#include "os/thread.h"
#include "os/time.h"
#include "unwind/kept_stack.h"
#include "wire/system.h"

enum {
    MEAN_REST_NS = 10000000,
    /* It may use one part in this many of a CPU, and save up so much of that for a busy moment. */
    BUDGET_PARTS = 40,
    SAVINGS_NS = 25000000,
    STALL_NS = 2000000000, /* waking so late is more than a busy machine explains */
    INSTALMENTS = 24, /* in which it repays more, so that one costly round leaves no long gap */
};

static void *run(void *argument)
{
    struct wall_tracker *tracker = argument;
    uint64_t used_ns = 0, paid_until = 0; /* when the budget will have made up for that */
    uint64_t began_ns = tracker->inputs.start_ns, cost_ns = 0; /* of the latest round */
    for (uint64_t round = 1;; round++) {
        uint64_t now = monotonic_ns(), covered_until = now + (uint64_t)SAVINGS_NS * BUDGET_PARTS;
        uint64_t delay_ns =
            paid_until > covered_until ? (paid_until - covered_until) / INSTALMENTS : 0;
        /* An uneven rest does not keep step with the program's own rhythms. */
        uint64_t rest_ns = MEAN_REST_NS * 3 / 4 + hash_mix(round) % (MEAN_REST_NS / 2);
        futex_wait(&tracker->is_stopping, false, rest_ns + delay_ns);
        uint64_t away_ns = monotonic_ns() - began_ns; /* a stop may also come during a round */
        bool is_stopping = tracker->is_stopping;
        pthread_mutex_lock(&tracker->lock);
        if (away_ns > cost_ns * BUDGET_PARTS + rest_ns + delay_ns + STALL_NS)
            tracker->stalled_ns += away_ns;
        began_ns = monotonic_ns();
        if (!is_stopping) {
            tracker->delayed_ns += delay_ns;
            wall_tracker_round(tracker);
        }
        pthread_mutex_unlock(&tracker->lock);
        if (is_stopping)
            return NULL;

        cost_ns = thread_cpu_ns() - used_ns;
        used_ns += cost_ns;
        paid_until = (paid_until > now ? paid_until : now) + cost_ns * BUDGET_PARTS;
    }
}

struct wall_tracker *wall_sampler_start(const struct sampler_inputs *inputs,
                                        const struct perf_events *events, bool adopts_orphans)
{
    struct wall_tracker *tracker = xmalloc(sizeof *tracker);
    *tracker =
        (struct wall_tracker){*inputs, events, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .last_round_ns = inputs->start_ns, .adopts_orphans = adopts_orphans};
    tracker->frames = xreallocarray(NULL, UNWIND_MAX_DEPTH, sizeof *tracker->frames);
    stack_tree_init(&tracker->tree, inputs->stacks);
    process_table_advance(inputs->processes, SOURCE_WALL, 0);
    tracker->thread = start_thread("cairn-wall", run, tracker);
    return tracker;
}

void wall_sampler_lock(struct wall_tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    if (!tracker->is_ending)
        wall_tracker_settle(tracker, monotonic_ns());
    else /* by now the last answers have been drained */
        VEC_EACH (process, tracker->processes)
            holds_end(tracker, *process);
}

void wall_sampler_finish(struct wall_tracker *tracker)
{
    tracker->is_stopping = true;
    futex_wake(&tracker->is_stopping);
    pthread_join(tracker->thread, NULL);
    pthread_mutex_lock(&tracker->lock); /* the draining thread may still take a snapshot */
    tracker->is_ending = true;
    wall_tracker_round(tracker);
    wall_tracker_settle(tracker, monotonic_ns());
    pthread_mutex_unlock(&tracker->lock);
}
