/* Finds threads that can never go on, and gives their waits entries of their own.
 *
 * A thread is stuck if it waits without a time limit and has not run for a while. It is deadlocked
 * if the chain of the threads that it waits for comes back to it, or ends at a holder that is gone.
 * Where holders are not known, it is enough that every thread of the process is stuck. */
#include "record/wall/tracker.h"

#include "os/time.h"

enum {
    STUCK_NS = 100000000,
    /* A signal's handler might still end one of those waits. */
    ALL_STUCK_NS = 500000000,
    MAX_MEMBERS = 1024,
};

struct member {
    struct thread_poll poll;
    uint32_t awaited; /* the tid that it waits for, in its own namespace; or 0 */
    uint32_t holder_tid;
    bool has_holder_ended;
};

typedef VEC(struct member) member_list;

static bool seems_stuck(const struct wall_thread *thread, uint64_t least_ns)
{
    enum wait_kind kind = thread->cause.kind;
    return thread->account.is_blocked && !thread->cause.is_timed &&
           monotonic_ns() - thread->halted_ns >= least_ns &&
           (kind == WAIT_LOCK || kind == WAIT_JOIN || kind == WAIT_CONDITION);
}

static bool has_not_run(const struct thread_poll *poll)
{
    struct thread_times times;
    struct thread_status status;
    return thread_read_status(poll_id(poll), &status) && status.state == 'S' &&
           thread_read_times(poll_id(poll), &times) &&
           !thread_has_run(poll->thread->account.times, times);
}

/* Sets `*awaited` to the thread that it waits for, whose `thread` is NULL if none is known. */
static struct member member_of(const struct thread_poll *poll, struct thread_poll *awaited)
{
    const struct wall_thread *thread = poll->thread;
    enum wait_kind kind = thread->cause.kind;
    struct member member = {*poll, .awaited = kind == WAIT_JOIN   ? thread->cause.joined
                                              : kind == WAIT_LOCK ? thread->lock.owner
                                                                  : 0};
    *awaited = (struct thread_poll){0};
    if (member.awaited && contention_find_owner(poll, member.awaited, awaited))
        member.holder_tid = awaited->thread->known_tid;
    return member;
}

/* The members were polled at different times. If none has run since, all of it holds at once. */
static bool is_confirmed(const member_list *members)
{
    VEC_EACH (member, *members) {
        const struct wall_thread *thread = member->poll.thread;
        struct lock_owner owner;
        if (thread->cause.kind == WAIT_LOCK &&
            (!lock_read_owner(thread->tid, &thread->cause, &owner) || owner.tid != member->awaited))
            return false;
    }
    VEC_EACH (member, *members)
        if (!has_not_run(&member->poll))
            return false;
    return true;
}

/* All who wait for one abandoned lock are in one deadlock. */
static uint32_t choose_number(struct wall_tracker *tracker, const struct member *first)
{
    VEC_EACH (thread, first->poll.process->threads)
        if (first->has_holder_ended && thread->deadlock.number &&
            thread->deadlock.cause.address == first->poll.thread->cause.address)
            return thread->deadlock.number;
    return ++tracker->deadlocks;
}

static void declare(struct wall_tracker *tracker, const member_list *members)
{
    uint32_t number = choose_number(tracker, members->items);
    VEC_EACH (member, *members) {
        struct wall_thread *thread = member->poll.thread;
        struct profile_wait wait = {thread->cause.kind,
                                    thread->lock.name,
                                    .deadlock = number,
                                    .tid = thread->known_tid,
                                    .holder_tid = member->holder_tid,
                                    .has_holder_ended = member->has_holder_ended,
                                    .lock_address = thread->cause.address};
        thread->wait = (uint32_t)VEC_PUSH(tracker->waits, wait) + 1;
        thread->deadlock = (struct deadlock_mark){number, thread->wait, thread->blocked_stack,
                                                  thread->cause, member->awaited};
    }
}

/* Whether it is a deadlock that the first thread is a part of, and not only held up by. */
static bool follow_chain(const struct thread_poll *first, member_list *members)
{
    for (struct thread_poll poll = *first, awaited; members->count < MAX_MEMBERS; poll = awaited) {
        if (!seems_stuck(poll.thread, STUCK_NS) || poll.thread->deadlock.number)
            return false;
        struct member member = member_of(&poll, &awaited);
        if (!awaited.thread && !members->count && member.awaited) {
            member.has_holder_ended = contention_owner_has_ended(&poll, member.awaited);
            member.holder_tid = member.awaited;
        }
        VEC_PUSH(*members, member);
        if (!awaited.thread || awaited.thread == first->thread)
            return awaited.thread || member.has_holder_ended;
        VEC_EACH (earlier, *members)
            if (earlier->poll.thread == awaited.thread)
                return false;
    }
    return false;
}

/* Every thread, if nothing outside the process could wake one. */
static bool list_all_stuck(const struct thread_poll *first, member_list *members)
{
    struct wall_process *process = first->process;
    VEC_EACH (thread, process->threads)
        if (!seems_stuck(thread, ALL_STUCK_NS) || thread->deadlock.number ||
            (thread->cause.is_shared && thread->cause.kind != WAIT_JOIN))
            return false;
    struct thread_status status;
    if (!thread_read_status(poll_id(first), &status) ||
        status.thread_count != process->threads.count + process->zombie_count)
        return false;
    VEC_EACH (thread, process->threads)
        VEC_PUSH(*members, member_of(&(struct thread_poll){first->tracker, process, thread},
                                     &(struct thread_poll){0}));
    return true;
}

/* Leaves those that wait for a lock, and those that hold one of these locks. */
static void drop_idle(member_list *members)
{
    struct map holders = {0};
    VEC_EACH (member, *members)
        if (member->poll.thread->cause.kind == WAIT_LOCK)
            map_put(&holders, member->holder_tid, true);
    size_t kept = 0;
    VEC_EACH (member, *members)
        if (member->poll.thread->cause.kind == WAIT_LOCK ||
            map_get(&holders, member->poll.thread->known_tid))
            members->items[kept++] = *member;
    members->count = kept;
    map_free(&holders);
}

static void search(const struct thread_poll *poll)
{
    member_list members = {0};
    bool is_found = follow_chain(poll, &members) && is_confirmed(&members);
    if (!is_found) {
        members.count = 0;
        is_found = list_all_stuck(poll, &members) && is_confirmed(&members);
        drop_idle(&members);
    }
    if (is_found && members.count)
        declare(poll->tracker, &members);
    VEC_FREE(members);
}

/* A thread may release a mutex that it does not own, and a handler may jump out of a wait. But a
 * thread also runs in order to handle a signal or to die, so running proves nothing. */
static bool has_gone_on(const struct thread_poll *poll)
{
    const struct wall_thread *thread = poll->thread;
    const struct deadlock_mark *mark = &thread->deadlock;
    struct lock_owner owner;
    if (mark->cause.kind == WAIT_LOCK && lock_read_owner(thread->tid, &mark->cause, &owner) &&
        owner.tid != mark->awaited)
        return true;
    if (mark->awaited && mark->awaited != thread->inner_tid)
        return false; /* wherever else it is, a handler has taken it there */
    enum wait_kind kind = thread->cause.kind;
    struct thread_status status;
    return thread->account.is_blocked && thread->blocked_stack != mark->stack &&
           kind != WAIT_STOPPED && kind != WAIT_CAIRN && kind != WAIT_OTHER &&
           thread_read_status(poll_id(poll), &status) && !status.is_exiting;
}

static void withdraw(struct wall_tracker *tracker, uint32_t number)
{
    VEC_EACH (wait, tracker->waits)
        if (wait->deadlock == number)
            *wait = (struct profile_wait){wait->kind, .lock = wait->lock};
    VEC_EACH (process, tracker->processes)
        VEC_EACH (thread, (*process)->threads)
            if (thread->deadlock.number == number)
                thread->deadlock = (struct deadlock_mark){0};
}

void deadlock_notice_end(const struct thread_poll *poll)
{
    struct left_deadlock left = {poll->thread->deadlock.number, poll->process->layout};
    if (left.number)
        VEC_PUSH(poll->process->left_deadlocks, left);
}

/* The end of an image wakes all its threads before the first is gone. So one that sleeps afterwards
 * shows that the others have ended by themselves. */
static void withdraw_left(const struct thread_poll *poll)
{
    struct wall_process *process = poll->process;
    struct thread_status status;
    if (!process->left_deadlocks.count || !thread_read_status(poll_id(poll), &status) ||
        status.state != 'S' || status.is_exiting)
        return;
    VEC_EACH (left, process->left_deadlocks)
        if (left->layout == status.layout)
            withdraw(poll->tracker, left->number);
    VEC_FREE(process->left_deadlocks);
}

void deadlock_check(const struct thread_poll *poll)
{
    struct wall_thread *thread = poll->thread;
    withdraw_left(poll);
    if (!thread->deadlock.number) {
        if (thread->cause.kind == WAIT_LOCK && seems_stuck(thread, STUCK_NS))
            search(poll);
    } else if (has_gone_on(poll)) {
        withdraw(poll->tracker, thread->deadlock.number);
    }
}
