#include "os/thread.h"

#include "base/memory.h"
#include "base/vec.h"
#include "wire/call_probe.h"

#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The default follows `ulimit -s`, which is set for the program. */
enum { MOST_STACK_BYTES = 8 << 20, LEAST_STACK_BYTES = 512 << 10, STACKS_PER_LIMIT = 256 };

static size_t stack_bytes = MOST_STACK_BYTES;

/* Its thread frees it. */
struct idle_thread {
    pthread_t thread;
    sem_t has_work;
    void *(*run)(void *); /* NULL ends the thread */
    void *argument;
};

static VEC(struct idle_thread *) reserve;

void threads_fit_stacks(uint64_t memory_limit)
{
    uint64_t share = memory_limit / STACKS_PER_LIMIT / LEAST_STACK_BYTES * LEAST_STACK_BYTES;
    stack_bytes = MAX(LEAST_STACK_BYTES, MIN(share, MOST_STACK_BYTES));
}

size_t threads_stack_bytes(void)
{
    return stack_bytes;
}

int try_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (!failure && name)
        pthread_setname_np(*thread, name);
    return failure;
}

static void *await_work(void *argument)
{
    struct idle_thread *idle = argument;
    while (sem_wait(&idle->has_work) < 0)
        ;
    void *result = idle->run ? idle->run(idle->argument) : NULL;
    free(idle); /* only now, for bulk_memory_open_arena */
    return result;
}

static pthread_t take_reserved(const char *name, void *(*run)(void *), void *argument)
{
    struct idle_thread *idle = reserve.items[--reserve.count];
    pthread_t thread = idle->thread;
    pthread_setname_np(thread, name);
    idle->run = run;
    idle->argument = argument;
    sem_post(&idle->has_work);
    return thread;
}

size_t threads_reserve(size_t count)
{
    while (reserve.count > count)
        pthread_join(take_reserved("cairn-idle", NULL, NULL), NULL);
    while (reserve.count < count) {
        struct idle_thread *idle = xcalloc(1, sizeof *idle);
        sem_init(&idle->has_work, 0, 0);
        if (try_start_thread(&idle->thread, NULL, await_work, idle)) {
            free(idle);
            break;
        }
        VEC_PUSH(reserve, idle);
    }
    return reserve.count;
}

pthread_t start_thread(const char *name, void *(*run)(void *), void *argument)
{
    if (reserve.count)
        return take_reserved(name, run, argument);
    pthread_t thread;
    int failure = try_start_thread(&thread, name, run, argument);
    if (failure) {
        fprintf(stderr, "cairn: cannot start a thread: %s; check `ulimit -u` and `ulimit -v`\n",
                strerror(failure));
        _exit(125);
    }
    return thread;
}

void thread_ask_for_short_turns(void)
{
    enum { SHORTEST_TURN_NS = 100000 };
    /* The first version of struct sched_attr, which older headers of libc lack. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (SYSCALL_IF_ALLOWED(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = SHORTEST_TURN_NS;
    SYSCALL_IF_ALLOWED(SYS_sched_setattr, 0, &attributes, 0);
}

struct job job_start(const char *name, void *(*run)(void *), void *argument)
{
    struct job job = {run, .argument = argument};
    job.has_thread = !try_start_thread(&job.thread, name, run, argument);
    return job;
}

void job_wait(struct job job)
{
    if (job.has_thread)
        pthread_join(job.thread, NULL);
    else
        job.run(job.argument);
}

unsigned threads_count_cpus(void)
{
    cpu_set_t cpus;
    /* It fails only if there are more than the set holds. */
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : CPU_SETSIZE;
}
