#include "query/advice/finding_rules.h"

#include "query/select/wait_sites.h"
#include "query/waiting/locks.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define LEAST_SHARE 0.1
enum { LEAST_MICROSECONDS = 100000, MAX_CANDIDATES = 16, DEADLOCK_WEIGHT = 2 };

static void report_deadlock(struct finding_search *search, const struct deadlock *deadlock)
{
    const struct stuck_thread *first = deadlock->threads.items;
    struct finding finding = {.kind = FINDING_DEADLOCK,
                              .place = first->party.place,
                              .process = deadlock->process,
                              .count = (int64_t)deadlock->threads.count,
                              .other = first[deadlock->threads.count > 1].party.place,
                              .lock = profile_text(search->query->profile, first->wait->lock),
                              .deadlock = deadlock->is_cycle              ? DEADLOCK_CYCLE
                                          : first->wait->has_holder_ended ? DEADLOCK_ABANDONED
                                                                          : DEADLOCK_ALL_BLOCKED,
                              .weight = DEADLOCK_WEIGHT};
    VEC_PUSH(search->found, finding);
}

/* Locks without a name are taken to be one if threads mainly wait for them at the same line. */
static bool is_same_lock(const struct lock_holding *a, const struct lock_holding *b)
{
    return strcmp(a->lock, b->lock) == 0 &&
           (*a->lock ||
            compare_costs(0, &a->pairs.items->waiter.place, 0, &b->pairs.items->waiter.place) == 0);
}

static int64_t count_running(const struct query *query)
{
    struct metric wall = query_metric(query, METRIC_WALL);
    int64_t running = 0;
    for (size_t row = 0; row < query->profile->rows.count; row++)
        running += row_wait(query->profile, row) ? 0 : wall.values[row];
    metric_free(&wall);
    return running;
}

/* `first` is the lock's costliest holding. `yardstick` is what its waiting is compared with. */
static void judge_lock(struct finding_search *search, const struct locks *locks,
                       const struct lock_holding *first, int64_t yardstick)
{
    struct finding finding = {.kind = FINDING_CONTENTION,
                              .place = first->holder.place,
                              .other = first->pairs.items->waiter.place,
                              .lock = first->lock,
                              .holder_wait = first->holder_wait,
                              .is_holder_known = first->is_holder_known};
    int64_t total = 0;
    VEC_EACH (holding, locks->holdings) {
        if (!is_same_lock(holding, first))
            continue;
        if (holding < first)
            return;
        total += holding->value;
        finding.count +=
            strcmp(holding->holder.place.name, first->holder.place.name) == 0 ? holding->value : 0;
    }
    finding.whole = total;
    finding.ns = (uint64_t)total * 1000;
    finding.weight = (double)total / ((double)total + (double)yardstick);
    if (total >= LEAST_MICROSECONDS && finding.weight >= LEAST_SHARE &&
        !locks_is_stuck_at(locks, &finding.other) && !locks_is_stuck_at(locks, &finding.place))
        VEC_PUSH(search->found, finding);
}

void find_lock_trouble(struct finding_search *search)
{
    const struct query *query = search->query;
    struct locks locks = locks_build(query);
    VEC_EACH (deadlock, locks.deadlocks)
        report_deadlock(search, deadlock);
    int64_t yardstick =
        locks.total < LEAST_MICROSECONDS
            ? 0
            : MAX(count_running(query), (int64_t)(query->profile->duration_ns / 1000));
    for (size_t i = 0; yardstick && i < MIN(locks.holdings.count, MAX_CANDIDATES); i++)
        judge_lock(search, &locks, &locks.holdings.items[i], yardstick);
    locks_free(&locks);
}
