#include "os/workers.h"

#include "base/memory.h"
#include "base/vec.h"
#include "os/thread.h"

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t has_tasks, is_done;
    VEC(pthread_t) threads;
    void (*run)(void *context, size_t index);
    void *context;
    size_t next, count, running;
    bool can_grow, is_stopping;
};

/* With the lock held. */
static void take_tasks(struct workers *workers)
{
    while (workers->next < workers->count) {
        size_t index = workers->next++;
        workers->running++;
        pthread_mutex_unlock(&workers->lock);
        workers->run(workers->context, index);
        pthread_mutex_lock(&workers->lock);
        if (!--workers->running && workers->next == workers->count)
            pthread_cond_signal(&workers->is_done);
    }
}

static void *serve(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->is_stopping) {
        take_tasks(workers);
        if (!workers->is_stopping)
            pthread_cond_wait(&workers->has_tasks, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void grow(struct workers *workers, size_t count)
{
    while (workers->can_grow && workers->threads.count < count) {
        pthread_t thread;
        workers->can_grow = headroom_can_spare(threads_stack_bytes()) &&
                            try_start_thread(&thread, "cairn-worker", serve, workers) == 0;
        if (workers->can_grow)
            VEC_PUSH(workers->threads, thread);
    }
}

void workers_run(struct workers **workers, size_t helpers, void (*run)(void *context, size_t index),
                 void *context, size_t count)
{
    if (!*workers) {
        *workers = xmalloc(sizeof **workers);
        **workers = (struct workers){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                     PTHREAD_COND_INITIALIZER, .can_grow = true};
    }
    struct workers *team = *workers;
    grow(team, helpers);
    pthread_mutex_lock(&team->lock);
    team->run = run;
    team->context = context;
    team->next = 0;
    team->count = count;
    while (helpers--)
        pthread_cond_signal(&team->has_tasks);
    take_tasks(team);
    while (team->running)
        pthread_cond_wait(&team->is_done, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_broadcast(&workers->has_tasks);
    pthread_mutex_unlock(&workers->lock);
    VEC_EACH (thread, workers->threads)
        pthread_join(*thread, NULL);
    VEC_FREE(workers->threads);
    free(workers);
}
