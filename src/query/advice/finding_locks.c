#include "query/advice/finding_rules.h"

#include "query/select/wait_sites.h"
#include "query/waiting/locks.h"

#include <string.h>
#include <sys/param.h>

#define LEAST_SHARE 0.1
enum {
    LEAST_MICROSECONDS = 100000,
    MAX_CANDIDATES = 16,
    MAX_CALLERS = 16,
    MAX_DEPTH = 256,
    DEADLOCK_WEIGHT = 2
};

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

/* The part of a lock's waits in which the holder was in the function of that call. */
static int64_t sum_within(const struct locks *locks, const struct lock_holding *first,
                          struct call wanted)
{
    const struct profile *profile = locks->query->profile;
    int64_t sum = 0;
    VEC_EACH (holding, locks->holdings) {
        for (size_t i = 0; is_same_lock(holding, first) && i < holding->stacks.count; i++) {
            struct call call = innermost_call(profile, holding->stacks.items[i].stack);
            for (int depth = 0; call.stack && depth < MAX_DEPTH; depth++) {
                if (call_function(profile, call)->name == call_function(profile, wanted)->name) {
                    sum += holding->stacks.items[i].value;
                    break;
                }
                call = caller_of(profile, call);
            }
        }
    }
    return sum;
}

static bool is_worth_naming(const struct query *query, struct call call)
{
    return call.stack && !call_is_plumbing(query, call) && *call_name(query->profile, call) != '[';
}

/* A holder that runs is found all over the code that it calls. So this names the innermost function
 * that has most of the time, and its caller if that has all of it too. */
static void name_holder(struct finding_search *search, const struct locks *locks,
                        const struct lock_holding *first, struct finding *finding)
{
    const struct query *query = search->query;
    struct call call = first->holder.call, outer = call;
    int64_t sum = finding->count = sum_within(locks, first, call);
    for (int i = 0; i < MAX_CALLERS && sum < finding->whole / 2; i++) {
        if (!is_worth_naming(query, outer = shown_caller(query, outer)))
            break;
        if ((sum = sum_within(locks, first, outer)) >= finding->whole / 2) {
            call = outer;
            finding->count = sum;
        }
    }
    uint32_t line = places_of_call(&search->lines, call);
    finding->place = search->lines.all.items[line];
    /* Of the calls that are inlined into one another, the outermost says most. */
    outer = shown_caller(query, call);
    while (outer.stack == call.stack && shown_caller(query, outer).stack == call.stack)
        outer = shown_caller(query, outer);
    if (is_worth_naming(query, outer) && sum_within(locks, first, outer) >= finding->count)
        finding->function = call_name(query->profile, outer);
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
    VEC_EACH (holding, locks->holdings) {
        if (is_same_lock(holding, first) && holding < first)
            return;
        finding.whole += is_same_lock(holding, first) ? holding->value : 0;
    }
    finding.ns = (uint64_t)finding.whole * 1000;
    finding.weight = (double)finding.whole / ((double)finding.whole + (double)yardstick);
    if (finding.whole < LEAST_MICROSECONDS || finding.weight < LEAST_SHARE ||
        locks_is_stuck_at(locks, &finding.other) || locks_is_stuck_at(locks, &finding.place))
        return;
    if (first->holder.call.stack)
        name_holder(search, locks, first, &finding);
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
