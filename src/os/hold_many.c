/* Holds several threads of a process at once. */
#include "base/map.h"
#include "base/order.h"
#include "os/seized.h"
#include "os/thread.h"
#include "os/time.h"

#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>

enum { RETRY_NS = 1000000, REAPING_NS = 10000000 };

struct holding {
    pid_t pid;
    uint64_t deadline_ns;
    held_work *work;
    void *context;
    struct error *error;
    const number_list *chosen; /* NULL for all */
    VEC(struct seized) seized;
    struct map seen; /* by tid */
    held_thread_list held;
    pid_t writer; /* it began a transfer while others were being seized */
    sem_t has_seized;
    enum hold_result result;
};

static bool blame_transfer(const struct holding *holding, pid_t tid)
{
    return FAIL(holding->error,
                "thread %d is in the middle of a transfer that a stop would cut short; "
                "try again when it is over",
                tid);
}

/* None is held meanwhile, since it may be the one that the others wait for. */
static bool await_calm(const struct holding *holding)
{
    for (;; sleep_for(RETRY_NS)) {
        number_list tids = procfs_threads(holding->pid);
        pid_t busy = 0;
        VEC_EACH (tid, tids)
            if (!busy && thread_should_not_be_held((struct thread_id){holding->pid, *tid}))
                busy = *tid;
        VEC_FREE(tids);
        if (!busy)
            return true;
        if (monotonic_ns() >= holding->deadline_ns)
            return blame_transfer(holding, busy);
    }
}

struct turn {
    pid_t tid;
    int rank;
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(a->tid, b->tid);
}

/* Threads that a signal could disturb are seized before those that attract signals. */
static int rank_of(struct thread_id id)
{
    enum { WOULD_FAIL, RUNS, WOULD_GO_ON, KINDS };
    struct thread_call call;
    int kind = !thread_read_call(id, &call)       ? RUNS
               : call_ends_at_a_stop(call.number) ? WOULD_FAIL
                                                  : WOULD_GO_ON;
    return thread_attracts_signals(id) * KINDS + kind;
}

static bool seize_new_threads(struct holding *holding)
{
    VEC(struct turn) turns = {0};
    number_list all = holding->chosen ? (number_list){0} : procfs_threads(holding->pid);
    VEC_EACH (tid, *(holding->chosen ? holding->chosen : &all)) {
        if (map_get(&holding->seen, (uint64_t)*tid))
            continue;
        map_put(&holding->seen, (uint64_t)*tid, 1);
        VEC_PUSH(turns, ((struct turn){*tid, rank_of((struct thread_id){holding->pid, *tid})}));
    }
    VEC_SORT(turns, compare_turns);
    enum hold_result result = HOLD_DONE;
    for (size_t i = 0; i < turns.count && result != HOLD_REFUSED && !holding->writer; i++) {
        struct seized seized = {.id = {holding->pid, turns.items[i].tid}};
        /* With many threads, it was looked at a while ago. */
        if (thread_is_in_transfer(seized.id) && thread_should_not_be_held(seized.id))
            holding->writer = holding->chosen ? 0 : seized.id.tid;
        else if ((result = thread_seize(&seized)) == HOLD_DONE)
            VEC_PUSH(holding->seized, seized);
    }
    VEC_FREE(turns);
    VEC_FREE(all);
    return result != HOLD_REFUSED;
}

/* Returns a thread that has not stopped in time, or 0. */
static pid_t await_stops(struct holding *holding)
{
    pid_t overdue = 0;
    for (bool is_waiting = true; is_waiting;) {
        is_waiting = false;
        VEC_EACH (seized, holding->seized) {
            if (seized->has_answered)
                continue;
            struct held_thread thread;
            enum hold_result result = seized_look_for_stop(seized, &thread);
            seized->has_answered = result != HOLD_LATE || seized_is_overdue(seized);
            is_waiting |= !seized->has_answered;
            if (result == HOLD_DONE) {
                VEC_PUSH(holding->held, thread);
                seized->place = holding->held.count;
            } else if (result == HOLD_LATE && seized->has_answered) {
                overdue = seized->id.tid;
            }
        }
        if (is_waiting)
            sleep_for(SEIZED_LOOK_NS);
    }
    return overdue;
}

/* A thread can start another until it is held. */
static bool hold_all(struct holding *holding)
{
    bool is_allowed;
    size_t seen;
    do {
        seen = holding->seen.count;
        is_allowed = seize_new_threads(holding);
        pid_t late = await_stops(holding);
        holding->result = late || holding->writer ? HOLD_LATE : HOLD_REFUSED;
        if (holding->writer)
            return blame_transfer(holding, holding->writer);
        if (late)
            return FAIL(holding->error, "thread %d did not stop in time; try again", late);
    } while (is_allowed && holding->seen.count > seen);
    return is_allowed;
}

static void *run_holding(void *argument)
{
    struct holding *holding = argument;
    holding->error->message[0] = '\0';
    bool is_held = (holding->chosen || await_calm(holding)) && hold_all(holding);
    sem_post(&holding->has_seized);
    if (is_held)
        holding->result = holding->held.count ? HOLD_DONE : HOLD_GONE;
    if (holding->result == HOLD_GONE)
        error_format(holding->error, "process %d has ended", holding->pid);
    if (holding->result == HOLD_DONE)
        holding->work(&holding->held, holding->context);
    for (size_t i = holding->seized.count; i--;)
        if (holding->seized.items[i].place)
            thread_release(&holding->held.items[holding->seized.items[i].place - 1]);
    if (!is_held && !holding->error->message[0])
        hold_explain_refusal(holding->pid, holding->error);
    return NULL;
}

/* An exec waits until the process's other threads are reaped, which for a traced one is the
 * tracer's job, and PTRACE_SEIZE waits for the exec. */
static void reap_ended_threads(pid_t pid)
{
    number_list tids = procfs_threads(pid);
    VEC_EACH (tid, tids) {
        struct thread_status status;
        if (*tid != pid && thread_read_status((struct thread_id){pid, *tid}, &status) &&
            status.state == 'Z')
            waitpid(*tid, NULL, WNOHANG | __WALL);
    }
    VEC_FREE(tids);
}

/* The holder is a thread of its own, as only its end frees a thread that has not stopped yet. */
static enum hold_result run_holder(struct holding *holding)
{
    holding->result = HOLD_LATE;
    sem_init(&holding->has_seized, 0, 0);
    pthread_t holder;
    int failure = try_start_thread(&holder, "cairn-hold", run_holding, holding);
    if (failure) {
        error_format(holding->error, "cannot start a thread: %s; check `ulimit -u`",
                     strerror(failure));
        return HOLD_REFUSED;
    }
    for (;; reap_ended_threads(holding->pid)) {
        struct timespec until = timespec_of(monotonic_ns() + REAPING_NS);
        if (!sem_clockwait(&holding->has_seized, CLOCK_MONOTONIC, &until))
            break;
    }
    pthread_join(holder, NULL);
    VEC_FREE(holding->seized);
    VEC_FREE(holding->held);
    map_free(&holding->seen);
    return holding->result;
}

bool threads_hold(pid_t pid, uint64_t patience_ns, held_work *work, void *context,
                  struct error *error)
{
    uint64_t deadline_ns = monotonic_ns() + patience_ns;
    for (;;) {
        struct holding holding = {pid, deadline_ns, work, context, .error = error};
        enum hold_result result = run_holder(&holding);
        if (!holding.writer || monotonic_ns() >= deadline_ns)
            return result == HOLD_DONE;
    }
}

enum hold_result threads_hold_some(pid_t pid, const number_list *tids, held_work *work,
                                   void *context, struct error *error)
{
    return run_holder(&(struct holding){pid, 0, work, context, error, .chosen = tids});
}
