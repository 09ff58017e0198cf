#include "control/poller.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/thread.h"
#include "os/time.h"
#include "profile/aliases/aliases.h"
#include "wire/system.h"

#include <signal.h>
#include <sys/param.h>

enum { REST_RATIO = 19, POLL_NS = 500000000 };

struct poller {
    struct remote remote;
    uint64_t interval_ns;
    uint64_t last_cost_ns;
    pthread_t thread;
    _Atomic uint32_t is_stopping; /* a futex */
    _Atomic bool is_paused;

    pthread_mutex_t lock;
    struct poller_news news;
};

struct taken_snapshot *taken_snapshot_take(const struct remote *remote, struct error *error)
{
    struct taken_snapshot *taken = xmalloc(sizeof *taken);
    if (remote_snapshot(remote, CONTROL_SNAPSHOT, &taken->file, error) &&
        remote_snapshot_read(&taken->file, &taken->profile, error)) {
        profile_use_function_aliases(&taken->profile);
        return taken;
    }
    remote_snapshot_close(&taken->file);
    free(taken);
    return NULL;
}

void taken_snapshot_free(struct taken_snapshot *taken)
{
    if (!taken)
        return;
    remote_snapshot_close(&taken->file);
    profile_free(&taken->profile);
    free(taken);
}

/* Returns how long to rest. One slow snapshot does not count, as it may only have waited for the
 * symbols of a new library. */
static uint64_t take_next(struct poller *poller, struct poller_news *news)
{
    uint64_t start = monotonic_ns();
    news->taken = taken_snapshot_take(&poller->remote, &news->error);
    news->state = news->taken ? POLLER_RUNNING : POLLER_FAILING;
    uint64_t cost = monotonic_ns() - start, usual = MIN(cost, poller->last_cost_ns);
    poller->last_cost_ns = cost;
    news->period_ns = MAX(poller->interval_ns, (REST_RATIO + 1) * usual);
    return news->period_ns - usual;
}

static void publish(struct poller *poller, struct poller_news news)
{
    pthread_mutex_lock(&poller->lock);
    struct taken_snapshot *unread = poller->news.taken;
    poller->news = news;
    if (!news.taken)
        poller->news.taken = unread;
    pthread_mutex_unlock(&poller->lock);
    if (news.taken)
        taken_snapshot_free(unread);
}

static void *run(void *argument)
{
    struct poller *poller = argument;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    struct poller_news news = {.period_ns = poller->interval_ns};
    uint64_t due = monotonic_ns() + poller->interval_ns;
    while (news.state != POLLER_ENDED) {
        uint64_t now = monotonic_ns();
        futex_wait(&poller->is_stopping, false, now < due ? MIN(due - now, POLL_NS) : POLL_NS);
        if (poller->is_stopping)
            break;
        news.taken = NULL;
        if (procfs_is_stopped(poller->remote.recorder) || procfs_is_stopped(poller->remote.pid)) {
            news.state = POLLER_SUSPENDED;
        } else if (remote_has_ended(&poller->remote)) {
            news.state = POLLER_ENDED;
        } else if (!poller->is_paused && monotonic_ns() >= due) {
            uint64_t rest = take_next(poller, &news);
            due = monotonic_ns() + rest;
        } else if (news.state == POLLER_SUSPENDED) {
            news.state = POLLER_RUNNING;
        }
        publish(poller, news);
    }
    return NULL;
}

struct poller *poller_start(const struct remote *remote, uint64_t interval_ns)
{
    struct poller *poller = xmalloc(sizeof *poller);
    *poller = (struct poller){*remote, interval_ns, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .news.period_ns = interval_ns};
    poller->thread = start_thread("cairn-poller", run, poller);
    return poller;
}

struct poller_news poller_read(struct poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    struct poller_news news = poller->news;
    poller->news.taken = NULL;
    pthread_mutex_unlock(&poller->lock);
    return news;
}

void poller_pause(struct poller *poller, bool is_paused)
{
    poller->is_paused = is_paused;
}

void poller_stop(struct poller *poller)
{
    poller->is_stopping = true;
    futex_wake(&poller->is_stopping);
    pthread_join(poller->thread, NULL);
    taken_snapshot_free(poller->news.taken);
    free(poller);
}
