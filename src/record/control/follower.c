#include "record/control/follower.h"

#include "base/memory.h"
#include "base/thread.h"
#include "record/system/clock.h"
#include "wire/system.h"

#include <signal.h>
#include <sys/param.h>

enum { REST_RATIO = 19, LOOK_NS = 500000000 };

struct follower {
    struct remote remote;
    uint64_t interval_ns;
    uint64_t last_cost_ns;
    pthread_t thread;
    _Atomic uint32_t is_stopping; /* a futex */
    _Atomic bool is_paused;

    pthread_mutex_t lock;
    struct follower_news news;
};

struct taken_snapshot *taken_snapshot_take(const struct remote *remote, struct error *error)
{
    struct taken_snapshot *taken = xmalloc(sizeof *taken);
    if (remote_snapshot(remote, &taken->file, error) &&
        remote_snapshot_read(&taken->file, &taken->profile, error))
        return taken;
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
static uint64_t take_next(struct follower *follower, struct follower_news *news)
{
    uint64_t start = monotonic_ns();
    news->taken = taken_snapshot_take(&follower->remote, &news->error);
    news->state = news->taken ? FOLLOWER_RUNNING : FOLLOWER_FAILING;
    uint64_t cost = monotonic_ns() - start, usual = MIN(cost, follower->last_cost_ns);
    follower->last_cost_ns = cost;
    news->period_ns = MAX(follower->interval_ns, (REST_RATIO + 1) * usual);
    return news->period_ns - usual;
}

static void publish(struct follower *follower, struct follower_news news)
{
    pthread_mutex_lock(&follower->lock);
    struct taken_snapshot *unread = follower->news.taken;
    follower->news = news;
    if (!news.taken)
        follower->news.taken = unread;
    pthread_mutex_unlock(&follower->lock);
    if (news.taken)
        taken_snapshot_free(unread);
}

static void *run(void *argument)
{
    struct follower *follower = argument;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    struct follower_news news = {.period_ns = follower->interval_ns};
    uint64_t due = monotonic_ns() + follower->interval_ns;
    while (news.state != FOLLOWER_ENDED) {
        uint64_t now = monotonic_ns();
        futex_wait(&follower->is_stopping, false, now < due ? MIN(due - now, LOOK_NS) : LOOK_NS);
        if (follower->is_stopping)
            break;
        news.taken = NULL;
        if (remote_is_stopped(&follower->remote)) {
            news.state = FOLLOWER_SUSPENDED;
        } else if (remote_has_ended(&follower->remote)) {
            news.state = FOLLOWER_ENDED;
        } else if (!follower->is_paused && monotonic_ns() >= due) {
            uint64_t rest = take_next(follower, &news);
            due = monotonic_ns() + rest;
        } else if (news.state == FOLLOWER_SUSPENDED) {
            news.state = FOLLOWER_RUNNING;
        }
        publish(follower, news);
    }
    return NULL;
}

struct follower *follower_start(const struct remote *remote, uint64_t interval_ns)
{
    struct follower *follower = xmalloc(sizeof *follower);
    *follower = (struct follower){*remote, interval_ns, .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .news.period_ns = interval_ns};
    follower->thread = start_thread("cairn-follower", run, follower);
    return follower;
}

struct follower_news follower_read(struct follower *follower)
{
    pthread_mutex_lock(&follower->lock);
    struct follower_news news = follower->news;
    follower->news.taken = NULL;
    pthread_mutex_unlock(&follower->lock);
    return news;
}

void follower_pause(struct follower *follower, bool is_paused)
{
    follower->is_paused = is_paused;
}

void follower_stop(struct follower *follower)
{
    follower->is_stopping = true;
    futex_wake(&follower->is_stopping);
    pthread_join(follower->thread, NULL);
    taken_snapshot_free(follower->news.taken);
    free(follower);
}
