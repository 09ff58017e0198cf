/* The thread that reads perf events and walks their stacks. */
#include "record/cpu/tracker.h"

#include "base/memory.h"
#include "os/thread.h"
#include "os/time.h"
#include "unwind/kept_stack.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Soon enough for the files and names of a short process to be there still. */
enum { LONGEST_SLEEP_MS = 20 };
/* To bring a CPU online and take it away again lasts longer. */
enum { CPU_CHECK_NS = 100000000 };

static void read_rings(struct cpu_tracker *tracker)
{
    const struct sampler_inputs *inputs = &tracker->inputs;
    uint64_t horizon_ns = monotonic_ns();
    perf_records_read(tracker->events, horizon_ns, cpu_tracker_apply, tracker);
    process_table_advance(inputs->processes, SOURCE_PERF, since_start(inputs, horizon_ns));
}

static void *run(void *argument)
{
    struct cpu_tracker *tracker = argument;
    VEC(struct pollfd) waits = {0};
    VEC_PUSH(waits, (struct pollfd){tracker->stop, POLLIN, 0});
    VEC_EACH (ring, tracker->events->rings)
        VEC_PUSH(waits, (struct pollfd){ring->file, POLLIN, 0});
    int sleep_ms = LONGEST_SLEEP_MS;
    uint64_t check_ns = monotonic_ns() + CPU_CHECK_NS;
    while (!tracker->is_stopping) {
        poll(waits.items, waits.count, sleep_ms);
        /* The thread that owns a ring has ended, but others still write to it: poll often. */
        VEC_EACH (wait, waits) {
            if (wait->revents & POLLHUP) {
                wait->fd = -1;
                sleep_ms = 2;
            }
        }
        pthread_mutex_lock(&tracker->lock);
        read_rings(tracker);
        if (monotonic_ns() >= check_ns) {
            tracker->has_missed_a_cpu |= perf_events_miss_a_cpu(tracker->events);
            check_ns = monotonic_ns() + CPU_CHECK_NS;
        }
        pthread_mutex_unlock(&tracker->lock);
    }
    VEC_FREE(waits);
    return NULL;
}

struct cpu_tracker *cpu_sampler_start(const struct perf_events *events,
                                      const struct sampler_inputs *inputs)
{
    struct cpu_tracker *tracker = xmalloc(sizeof *tracker);
    *tracker = (struct cpu_tracker){events, *inputs, .stop = eventfd(0, EFD_CLOEXEC),
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    tracker->running = xcalloc(events->rings.count, sizeof *tracker->running);
    tracker->frames = xcalloc(UNWIND_MAX_DEPTH, sizeof *tracker->frames);
    stack_tree_init(&tracker->tree, inputs->stacks);
    process_table_advance(inputs->processes, SOURCE_PERF, 0);
    tracker->thread = start_thread("cairn-sampler", run, tracker);
    return tracker;
}

void cpu_sampler_lock(struct cpu_tracker *tracker)
{
    pthread_mutex_lock(&tracker->lock);
    read_rings(tracker);
    tracker->has_missed_a_cpu |= perf_events_miss_a_cpu(tracker->events);
    cpu_tracker_settle(tracker);
}

uint64_t cpu_sampler_last_alive_ns(void *context, uint32_t pid)
{
    struct cpu_tracker *tracker = context;
    pthread_mutex_lock(&tracker->lock);
    read_rings(tracker);
    struct life_sign sign = tracker->life_signs[pid % LIFE_SIGN_SLOTS];
    pthread_mutex_unlock(&tracker->lock);
    return sign.pid == pid ? sign.time_ns : 0;
}

void cpu_sampler_stop(struct cpu_tracker *tracker)
{
    tracker->is_stopping = true;
    eventfd_write(tracker->stop, 1);
    pthread_join(tracker->thread, NULL);
    close(tracker->stop);
    cpu_tracker_free(tracker);
}
