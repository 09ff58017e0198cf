/* One poll of one thread: finds where it is, and books its time since the last.
 * Time on a CPU is booked only if no CPU samples stand for it. */
#include "record/wall/tracker.h"

#include "os/hold.h"
#include "os/time.h"
#include "record/tally/tally.h"
#include "record/timeline/grid.h"
#include "record/wall/blocked_stack.h"
#include "unwind/kept_stack.h"

#include <stdio.h>
#include <sys/syscall.h>

enum {
    READ_ATTEMPTS = 2,
    MAX_PARTS = 16, /* into which the time between two polls is spread */
    MAX_UNPLACED_NS = 100000000,
    /* Rests between readings of mappings, in multiples of their cost; less after a bad walk. */
    MAPPINGS_REST_FACTOR = 300,
    BROKEN_REST_FACTOR = 30,
    /* A thread that ran for less than this has waited for a CPU mainly on waking. */
    BRIEF_RUN_NS = 1000000,
    LOADER_RUN_NS = 2000000,    /* by then a program has its agent */
    TIMER_GRACE_NS = 100000000, /* and a thread with a timer has had a sample */
    TIMER_GRACE_PERIODS = 8,
    /* Less may come from a process that was ending, whose files pass to root. */
    NOTABLE_REFUSAL_NS = 50000000,
};

static struct thread_id id_of(const struct thread_poll *poll)
{
    return (struct thread_id){poll->process->pid, poll->thread->tid};
}

static struct track *track_of(const struct thread_poll *poll)
{
    return &poll->process->tally.threads.items[poll->thread->tally].track;
}

static bool refresh_mappings(const struct thread_poll *poll, uint64_t rest_factor)
{
    struct wall_process *process = poll->process;
    if (process->space_read_ns &&
        monotonic_ns() - process->space_read_ns < rest_factor * process->space_cost_ns)
        return false;
    uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    address_space_read(&process->space, &poll->tracker->files, poll->thread->tid);
    process->space_cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    process->space_read_ns = monotonic_ns();
    return true;
}

static bool has_run(struct thread_times before, struct thread_times after)
{
    return before.turns != after.turns || before.running_ns != after.running_ns;
}

/* The agent's other calls are made for the program, or are brief. */
static bool waits_for_recorder(long call)
{
    return call == SYS_futex || call == SYS_connect || call == SYS_recvmsg;
}

/* Reads it while the thread's counts are `times`. 0 if it is not blocked; or if it has run
 * meanwhile, and then `times` is brought up to date. */
static uint32_t read_blocked_stack(const struct thread_poll *poll, struct thread_times *times)
{
    struct wall_thread *thread = poll->thread;
    struct address_space *space = &poll->process->space;
    struct unwind_registers registers;
    struct thread_status status;
    long call;
    enum thread_halt halt = thread_read_halt(id_of(poll), &call, &registers);
    if (halt == HALT_NONE)
        return 0;

    struct blocked_walk result = {
        .walk = {.frames = poll->tracker->frames, .capacity = UNWIND_MAX_DEPTH}};
    bool is_fresh = halt == HALT_REFUSED || refresh_mappings(poll, MAPPINGS_REST_FACTOR);
    bool is_read =
        halt == HALT_FOUND && blocked_stack_walk(space, thread->tid, &registers, &result);
    if (is_read && result.end == WALK_BROKEN && !is_fresh &&
        (is_fresh = refresh_mappings(poll, BROKEN_REST_FACTOR)))
        is_read = blocked_stack_walk(space, thread->tid, &registers, &result);
    struct thread_times before = *times;
    if (!thread_read_status(id_of(poll), &status) || !thread_read_times(id_of(poll), times) ||
        has_run(before, *times) || (!is_read && status.state == 'R'))
        return 0;

    if (strcmp(status.name, thread->name) != 0) {
        memcpy(thread->name, status.name, sizeof thread->name);
        tally_name_thread(&poll->process->tally, thread->known_tid, thread->name);
    }
    thread->walked_ns = monotonic_ns();
    thread->walked_version = space->version;
    thread->has_stale_mappings = is_read && !is_fresh;
    if (!is_read)
        return poll->tracker->refused_stack =
                   stack_tree_label(&poll->tracker->tree, 0, LABEL_BLOCKED);
    struct placed_stack stack = address_space_place(space, &result.walk, result.end,
                                                    thread->walked_ns, &poll->tracker->tree);
    if (status.state == 't' && thread_is_held_here(thread->tid))
        return stack_tree_label(&poll->tracker->tree, stack.node, LABEL_WAITING_FOR_CAIRN);
    if (status.state == 'T' || status.state == 't')
        return stack_tree_label(&poll->tracker->tree, stack.node, LABEL_STOPPED);
    if (stack.is_in_agent && (waits_for_recorder(call) || !stack.node))
        return stack_tree_label(&poll->tracker->tree, stack.node, LABEL_WAITING_FOR_CAIRN);
    return stack.node;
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
        refresh_mappings(poll, MAPPINGS_REST_FACTOR);
    uint64_t grace_ns = TIMER_GRACE_NS + TIMER_GRACE_PERIODS * (uint64_t)1000000000 / settings->hz;
    if (!thread->has_no_timer && thread->unsampled_ns < grace_ns &&
        (address_space_has_agent(space) || !space->files.count))
        return 0;
    if (!thread->has_no_timer)
        running_ns = thread->unsampled_ns;
    thread->has_no_timer = true;
    return running_ns;
}

/* The time between two polls, since the recording began. */
struct stretch {
    uint64_t from_ns, to_ns;
};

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

/* Spreads it over the stretch, which may hold many points of the timeline. */
static void book(const struct thread_poll *poll, uint32_t stack, uint64_t ns,
                 struct stretch stretch)
{
    if (stack && stack == poll->tracker->refused_stack)
        count_refusal(poll, ns);
    uint64_t step_ns = grid_detail_step_ns(stretch.to_ns);
    while (step_ns * MAX_PARTS < stretch.to_ns - stretch.from_ns)
        step_ns *= 2;
    for (uint64_t time_ns = stretch.from_ns; ns;) {
        uint64_t next_ns = grid_next_ns(time_ns, step_ns);
        uint64_t part =
            next_ns >= stretch.to_ns
                ? ns
                : (uint64_t)((__uint128_t)ns * (next_ns - time_ns) / (stretch.to_ns - time_ns));
        tally_time_costs(&poll->process->tally, poll->thread->tally, stack,
                         time_ns)[COST_WALL_NS] += part;
        ns -= part;
        time_ns = next_ns;
    }
}

static void book_labelled(const struct thread_poll *poll, uint32_t parent, enum code_label label,
                          uint64_t ns, struct stretch stretch)
{
    if (ns)
        book(poll, stack_tree_label(&poll->tracker->tree, parent, label), ns, stretch);
}

/* `before` is the account as the last poll left it, and the thread's `blocked_stack` is that
 * poll's. */
static void book_shares(const struct thread_poll *poll, struct time_shares shares,
                        const struct time_account *before, uint32_t blocked_stack, bool is_last)
{
    struct wall_thread *thread = poll->thread;
    if (pauses_cover(poll->tracker->inputs.pauses, (uint32_t)poll->process->pid,
                     thread->account.until_ns))
        return;
    struct stretch all = {since_start(&poll->tracker->inputs, before->until_ns),
                          since_start(&poll->tracker->inputs, thread->account.until_ns)};
    uint64_t turn_ns = before->is_blocked && blocked_stack ? (all.from_ns + all.to_ns) / 2 : 0;
    book_labelled(poll, 0, LABEL_RUNNING, take_unsampled(poll, shares.running), all);
    if (before->is_blocked && shares.running < BRIEF_RUN_NS)
        book_labelled(poll, thread->blocked_stack, LABEL_WAITING_FOR_CPU, shares.runnable, all);
    else
        thread->unplaced_ns += shares.runnable;
    /* Its first sample after a sleep may be still to come. */
    if (thread->running_stack || blocked_stack || is_last ||
        thread->unplaced_ns > MAX_UNPLACED_NS ||
        poll->tracker->inputs.settings.cpu == PROFILE_CPU_OFF) {
        book_labelled(poll, thread->running_stack, LABEL_WAITING_FOR_CPU, thread->unplaced_ns, all);
        thread->unplaced_ns = 0;
    }
    book(poll, thread->blocked_stack, shares.blocked_before,
         (struct stretch){all.from_ns, turn_ns ? turn_ns : all.to_ns});
    book(poll, blocked_stack, shares.blocked_now,
         (struct stretch){turn_ns ? turn_ns : all.from_ns, all.to_ns});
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
    refresh_mappings(poll, MAPPINGS_REST_FACTOR);
    if (poll->process->space.version != thread->walked_version)
        return true;
    thread->has_stale_mappings = poll->process->space_read_ns < thread->walked_ns;
    return false;
}

bool poll_thread(const struct thread_poll *poll)
{
    struct wall_thread *thread = poll->thread;
    struct thread_times times;
    if (!thread_read_times(id_of(poll), &times))
        return false;
    take_latest_sample(poll);
    struct time_account last = thread->account;
    bool is_quiet = last.is_blocked && !has_run(last.times, times);
    bool needs_walk = !is_quiet || needs_another_walk(poll);
    uint32_t stack = needs_walk ? 0 : thread->blocked_stack;
    for (int attempt = 0; needs_walk && attempt < READ_ATTEMPTS; attempt++) {
        struct thread_times before = times;
        stack = read_blocked_stack(poll, &times);
        needs_walk = !stack && has_run(before, times);
    }

    uint64_t now = monotonic_ns();
    struct time_shares shares = time_account_poll(&thread->account, now, times, stack != 0);
    book_shares(poll, shares, &last, stack, false);
    thread->blocked_stack = stack ? stack : thread->blocked_stack;
    thread->quiet_polls =
        last.is_blocked && stack && !has_run(last.times, times) ? thread->quiet_polls + 1 : 0;
    if (thread->quiet_polls)
        thread->running_stack = 0;
    poll_add_to_track(poll, stack ? ACTIVITY_BLOCKED : ACTIVITY_RUNNING, now, shares.running);
    return true;
}

void poll_extrapolate(const struct thread_poll *poll, uint64_t time_ns)
{
    struct wall_thread *thread = poll->thread;
    struct time_account last = thread->account;
    book_shares(poll, time_account_close(&thread->account, time_ns), &last,
                last.is_blocked ? thread->blocked_stack : 0, true);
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
