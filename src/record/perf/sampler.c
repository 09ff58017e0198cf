#include "record/perf/sampler.h"

#include "base/memory.h"
#include "base/thread.h"
#include "record/system/clock.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Soon enough for the files and names of a short process to be there still. */
enum { LONGEST_SLEEP_MS = 20 };

struct sampler {
    pthread_t thread;
    int stop; /* an eventfd */
    _Atomic bool is_stopping;
    pthread_mutex_t lock;
    struct tasks tasks;
};

static void read_rings(struct sampler *sampler)
{
    perf_records_read(sampler->tasks.events, monotonic_ns(), tasks_apply, &sampler->tasks);
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    VEC(struct pollfd) waits = {0};
    VEC_PUSH(waits, (struct pollfd){sampler->stop, POLLIN, 0});
    VEC_EACH (ring, sampler->tasks.events->rings)
        VEC_PUSH(waits, (struct pollfd){ring->file, POLLIN, 0});
    int sleep_ms = LONGEST_SLEEP_MS;
    while (!sampler->is_stopping) {
        poll(waits.items, waits.count, sleep_ms);
        /* The thread that owns a ring has ended, but others still write to it: look often. */
        VEC_EACH (wait, waits) {
            if (wait->revents & POLLHUP) {
                wait->fd = -1;
                sleep_ms = 2;
            }
        }
        pthread_mutex_lock(&sampler->lock);
        read_rings(sampler);
        pthread_mutex_unlock(&sampler->lock);
    }
    VEC_FREE(waits);
    return NULL;
}

struct sampler *sampler_start(const struct perf_events *events, struct stacks *stacks,
                              struct pauses *pauses, uint32_t first_pid, bool follows_children,
                              uint64_t start_ns)
{
    struct sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct sampler){.stop = eventfd(0, EFD_CLOEXEC), .lock = PTHREAD_MUTEX_INITIALIZER};
    tasks_init(&sampler->tasks, events, stacks, pauses, first_pid, follows_children, start_ns);
    sampler->thread = start_thread("cairn-sampler", run, sampler);
    return sampler;
}

const struct tasks *sampler_pause(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    read_rings(sampler);
    tasks_settle(&sampler->tasks);
    return &sampler->tasks;
}

void sampler_resume(struct sampler *sampler)
{
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_stop(struct sampler *sampler)
{
    sampler->is_stopping = true;
    eventfd_write(sampler->stop, 1);
    pthread_join(sampler->thread, NULL);
    close(sampler->stop);
    tasks_free(&sampler->tasks);
    free(sampler);
}
