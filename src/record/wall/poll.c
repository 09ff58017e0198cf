/* One poll of one thread: finds where it is, and books its time since the last.
 * Time on a CPU is booked only if no CPU samples stand for it. */
#include "record/wall/tracker.h"

#include "os/time.h"
#include "record/tally/tally.h"
#include "record/timeline/grid.h"

#include <stdio.h>

enum {
    READ_ATTEMPTS = 2,
    MAX_PARTS = 16, /* into which the time between two polls is spread */
    MAX_UNPLACED_NS = 100000000,
    /* A thread that ran for less than this has waited for a CPU mainly on waking. */
    BRIEF_RUN_NS = 1000000,
    LOADER_RUN_NS = 2000000,    /* by then a program has its agent */
    TIMER_GRACE_NS = 100000000, /* and a thread with a timer has had a sample */
    TIMER_GRACE_PERIODS = 8,
    /* Less may come from a process that was ending, whose files pass to root. */
    NOTABLE_REFUSAL_NS = 50000000,
};

static struct track *track_of(const struct thread_poll *poll)
{
    return &poll->process->tally.threads.items[poll->thread->tally].track;
}

/* Under timers, threads without the agent and those that libc starts for itself get no samples. */
static uint64_t take_unsampled(const struct thread_poll *poll, uint64_t running_ns)
{
    const struct record_settings *settings = &poll->tracker->inputs.settings;
    struct wall_thread *thread = poll->thread;
    if (settings->cpu != PROFILE_CPU_TIMER || thread->has_had_sample)
        return settings->cpu == PROFILE_CPU_OFF ? running_ns : 0;
    thread->unsampled_ns += running_ns;
    if (!running_ns || thread->unsampled_ns < LOADER_RUN_NS)
        return 0;
    const struct address_space *space = &poll->process->space;
    if (!address_space_has_agent(space))
        poll_refresh_mappings(poll, REST_USUALLY);
    uint64_t grace_ns = TIMER_GRACE_NS + TIMER_GRACE_PERIODS * (uint64_t)1000000000 / settings->hz;
    if (!thread->has_no_timer && thread->unsampled_ns < grace_ns &&
        (address_space_has_agent(space) || !space->files.count))
        return 0;
    if (!thread->has_no_timer)
        running_ns = thread->unsampled_ns;
    thread->has_no_timer = true;
    return running_ns;
}

static void count_refusal(const struct thread_poll *poll, uint64_t ns)
{
    struct wall_tracker *tracker = poll->tracker;
    const char *name = poll->process->entry->name;
    if ((poll->process->refused_ns += ns) < NOTABLE_REFUSAL_NS)
        return;
    if (!*tracker->refused_name)
        snprintf(tracker->refused_name, sizeof tracker->refused_name, "%s", name);
    tracker->has_other_refusals |= strcmp(tracker->refused_name, name) != 0;
}

void wall_book(struct tally *tally, uint32_t thread, uint32_t node, enum time_cost kind,
               uint64_t ns, struct poll_stretch stretch)
{
    uint64_t step_ns = grid_detail_step_ns(stretch.to_ns);
    while (step_ns * MAX_PARTS < stretch.to_ns - stretch.from_ns)
        step_ns *= 2;
    for (uint64_t time_ns = stretch.from_ns; ns;) {
        uint64_t next_ns = grid_next_ns(time_ns, step_ns);
        uint64_t part =
            next_ns >= stretch.to_ns
                ? ns
                : (uint64_t)((__uint128_t)ns * (next_ns - time_ns) / (stretch.to_ns - time_ns));
        tally_time_costs(tally, thread, node, time_ns)[kind] += part;
        ns -= part;
        time_ns = next_ns;
    }
}

static void book_labelled(const struct thread_poll *poll, uint32_t parent, enum code_label label,
                          uint64_t ns, struct poll_stretch stretch)
{
    struct wall_tracker *tracker = poll->tracker;
    if (!ns)
        return;
    enum wait_kind kind = label == LABEL_WAITING_FOR_CPU ? WAIT_CPU : WAIT_OTHER;
    uint32_t node = waits_node(tracker, stack_tree_label(&tracker->tree, parent, label),
                               label == LABEL_RUNNING ? 0 : waits_number(tracker, kind, 0, 0));
    wall_book(&poll->process->tally, poll->thread->tally, node, COST_WALL_NS, ns, stretch);
}

/* Where a poll found a thread blocked. */
struct stay {
    uint32_t stack, wait;
    struct lock_watch lock;
};

static struct stay last_stay(const struct wall_thread *thread)
{
    return (struct stay){thread->blocked_stack, thread->wait, thread->lock};
}

static void book_stay(const struct thread_poll *poll, const struct stay *stay, uint64_t ns,
                      struct poll_stretch stretch)
{
    struct wall_tracker *tracker = poll->tracker;
    if (!ns)
        return;
    if (stay->stack && stay->stack == tracker->refused_stack)
        count_refusal(poll, ns);
    wall_book(&poll->process->tally, poll->thread->tally,
              waits_node(tracker, stay->stack, stay->wait), COST_WALL_NS, ns, stretch);
    if (stay->lock.hold)
        hold_charge(tracker, stay->lock.hold,
                    (struct debt){waits_number(tracker, WAIT_LOCK, stay->lock.name, stay->stack),
                                  poll->thread->known_tid, ns, stretch});
}

/* `before` is the account as the last poll left it, and the thread's `blocked_stack` is that
 * poll's. */
static void book_shares(const struct thread_poll *poll, struct time_shares shares,
                        const struct time_account *before, const struct stay *now, bool is_last)
{
    struct wall_thread *thread = poll->thread;
    struct stay last = last_stay(thread);
    if (pauses_cover(poll->tracker->inputs.pauses, (uint32_t)poll->process->pid,
                     thread->account.until_ns))
        return;
    struct poll_stretch all = {since_start(&poll->tracker->inputs, before->until_ns),
                               since_start(&poll->tracker->inputs, thread->account.until_ns)};
    uint64_t turn_ns = before->is_blocked && now->stack ? (all.from_ns + all.to_ns) / 2 : 0;
    book_labelled(poll, 0, LABEL_RUNNING, take_unsampled(poll, shares.running), all);
    if (before->is_blocked && shares.running < BRIEF_RUN_NS)
        book_labelled(poll, thread->blocked_stack, LABEL_WAITING_FOR_CPU, shares.runnable, all);
    else
        thread->unplaced_ns += shares.runnable;
    /* Its first sample after a sleep may be still to come. */
    if (thread->running_stack || now->stack || is_last || thread->unplaced_ns > MAX_UNPLACED_NS ||
        poll->tracker->inputs.settings.cpu == PROFILE_CPU_OFF) {
        book_labelled(poll, thread->running_stack, LABEL_WAITING_FOR_CPU, thread->unplaced_ns, all);
        thread->unplaced_ns = 0;
    }
    book_stay(poll, &last, shares.blocked_before,
              (struct poll_stretch){all.from_ns, turn_ns ? turn_ns : all.to_ns});
    book_stay(poll, now, shares.blocked_now,
              (struct poll_stretch){turn_ns ? turn_ns : all.from_ns, all.to_ns});
    book_labelled(poll, 0, LABEL_UNSAMPLED, shares.unseen, all);
}

static void take_latest_sample(const struct thread_poll *poll)
{
    struct wall_tracker *tracker = poll->tracker;
    struct wall_thread *thread = poll->thread;
    uint32_t sample = latest_samples_take(tracker->inputs.stacks->latest_samples,
                                          (uint32_t)poll->process->pid, thread->known_tid);
    if (!sample)
        return;
    thread->has_had_sample = true;
    thread->running_stack = stack_tree_node(&tracker->tree, 0, WALL_CPU_SAMPLE | sample);
    track_fill_in(track_of(poll), thread->running_stack);
}

/* A library may have been loaded or replaced just before the thread blocked. */
static bool needs_another_walk(const struct thread_poll *poll)
{
    struct wall_thread *thread = poll->thread;
    if (!thread->has_stale_mappings)
        return false;
    poll_refresh_mappings(poll, REST_USUALLY);
    if (poll->process->space.version != thread->walked_version)
        return true;
    thread->has_stale_mappings = poll->process->space_read_ns < thread->walked_ns;
    return false;
}

/* The result has a reference to a lock's hold. */
static struct stay examine(const struct thread_poll *poll, struct halt halt)
{
    struct wall_thread *thread = poll->thread;
    struct stay stay = {.stack = halt.stack};
    /* After a stop, the kernel takes a sleep up again under another call's number. */
    if (halt.cause.kind != WAIT_OTHER || halt.stack != thread->blocked_stack)
        thread->cause = halt.cause;
    if (thread->cause.kind == WAIT_LOCK)
        contention_follow(poll, &stay.lock);
    stay.wait = thread->deadlock.number && thread->deadlock.stack == halt.stack
                    ? thread->deadlock.wait
                    : waits_number(poll->tracker, thread->cause.kind, stay.lock.name, 0);
    return stay;
}

bool poll_thread(const struct thread_poll *poll)
{
    struct wall_thread *thread = poll->thread;
    struct thread_times times;
    if (!thread_read_times(poll_id(poll), &times))
        return false;
    take_latest_sample(poll);
    struct time_account last = thread->account;
    bool is_quiet = last.is_blocked && !thread_has_run(last.times, times);
    bool needs_walk = !is_quiet || needs_another_walk(poll);
    struct halt halt = {needs_walk ? 0 : thread->blocked_stack, .cause = thread->cause};
    for (int attempt = 0; needs_walk && attempt < READ_ATTEMPTS; attempt++) {
        struct thread_times before = times;
        halt = poll_look(poll, &times);
        needs_walk = !halt.stack && thread_has_run(before, times);
    }

    uint64_t now = monotonic_ns();
    uint32_t stack = halt.stack;
    struct stay stay = stack ? examine(poll, halt) : (struct stay){0};
    struct time_shares shares = time_account_poll(&thread->account, now, times, stack != 0);
    book_shares(poll, shares, &last, &stay, false);
    hold_assign(&thread->lock.hold, NULL);
    thread->lock = stay.lock;
    if (stack) {
        thread->blocked_stack = stack;
        thread->wait = stay.wait;
    }
    thread->quiet_polls = last.is_blocked && stack && !thread_has_run(last.times, times)
                              ? thread->quiet_polls + 1
                              : 0;
    if (thread->quiet_polls)
        thread->running_stack = 0;
    else
        thread->halted_ns = now;
    deadlock_check(poll);
    poll_add_to_track(poll, stack ? ACTIVITY_BLOCKED : ACTIVITY_RUNNING, now, shares.running);
    return true;
}

void poll_extrapolate(const struct thread_poll *poll, uint64_t time_ns)
{
    struct wall_thread *thread = poll->thread;
    struct time_account last = thread->account;
    struct stay stay = last.is_blocked ? last_stay(thread) : (struct stay){0};
    book_shares(poll, time_account_close(&thread->account, time_ns), &last, &stay, true);
}

void poll_add_to_track(const struct thread_poll *poll, enum profile_activity activity,
                       uint64_t time_ns, uint64_t busy_ns)
{
    const struct wall_thread *thread = poll->thread;
    uint32_t stack = activity == ACTIVITY_BLOCKED ? thread->blocked_stack : thread->running_stack;
    track_add(track_of(poll),
              (struct track_stop){since_start(&poll->tracker->inputs, time_ns), busy_ns,
                                  activity == ACTIVITY_GONE ? 0 : stack, activity});
}
