#include "record/wall/look.h"

#include "record/system/clock.h"
#include "record/timeline/grid.h"
#include "record/wall/blocked_stack.h"
#include "unwind/kept_stack.h"

#include <sys/syscall.h>

enum {
    READ_ATTEMPTS = 2,
    MAX_PARTS = 16, /* into which the time between two looks is spread */
    MAX_UNPLACED_NS = 100000000,
    /* Mappings are read again after this many times as long as that took; sooner if a walk fails.
     */
    MAPPINGS_REST_FACTOR = 300,
    BROKEN_REST_FACTOR = 30,
    /* A thread that ran for less than this has waited for a CPU mainly on waking. */
    BRIEF_RUN_NS = 1000000,
    LOADER_RUN_NS = 2000000,    /* by then a program has its agent */
    TIMER_GRACE_NS = 100000000, /* and a thread with a timer has had a sample */
    TIMER_GRACE_PERIODS = 8,
};

static struct thread_id id_of(const struct look *look)
{
    return (struct thread_id){look->process->pid, look->thread->tid};
}

static struct census_entry *entry_of(const struct look *look)
{
    return &look->census->entries.items[look->process->entry];
}

static uint32_t labelled(const struct look *look, uint32_t parent, enum code_label label)
{
    return stack_tree_node(&look->census->tree, parent,
                           stacks_location(look->census->stacks, PROFILE_NONE, label));
}

static uint64_t since_start(const struct look *look, uint64_t time_ns)
{
    return time_ns > look->census->start_ns ? time_ns - look->census->start_ns : 0;
}

static bool refresh_mappings(const struct look *look, uint64_t rest_factor)
{
    struct census_process *process = look->process;
    if (process->space_read_ns &&
        monotonic_ns() - process->space_read_ns < rest_factor * process->space_cost_ns)
        return false;
    uint64_t before = thread_cpu_ns();
    address_space_read(&process->space, &look->census->files, look->thread->tid);
    process->space_cost_ns = thread_cpu_ns() - before;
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
static uint32_t read_blocked_stack(const struct look *look, struct thread_times *times)
{
    struct census_thread *thread = look->thread;
    struct address_space *space = &look->process->space;
    struct unwind_registers registers;
    struct thread_status status;
    long call;
    enum thread_halt halt = thread_read_halt(id_of(look), &call, &registers);
    if (halt == HALT_NONE)
        return 0;

    struct blocked_walk result = {
        .walk = {.frames = look->census->frames, .capacity = UNWIND_MAX_DEPTH}};
    bool is_fresh = halt == HALT_REFUSED || refresh_mappings(look, MAPPINGS_REST_FACTOR);
    bool is_read =
        halt == HALT_FOUND && blocked_stack_walk(space, thread->tid, &registers, &result);
    if (is_read && result.end == WALK_BROKEN && !is_fresh &&
        (is_fresh = refresh_mappings(look, BROKEN_REST_FACTOR)))
        is_read = blocked_stack_walk(space, thread->tid, &registers, &result);
    struct thread_times before = *times;
    if (!thread_read_status(id_of(look), &status) || !thread_read_times(id_of(look), times) ||
        has_run(before, *times) || (!is_read && status.state == 'R'))
        return 0;

    if (strcmp(status.name, thread->name) != 0) {
        memcpy(thread->name, status.name, sizeof thread->name);
        image_name_thread(entry_of(look)->image, thread->known_tid, thread->name);
    }
    thread->walked_ns = monotonic_ns();
    thread->walked_version = space->version;
    thread->is_doubted = is_read && !is_fresh;
    if (!is_read)
        return look->census->refused_stack = labelled(look, 0, LABEL_BLOCKED);
    struct placed_stack stack = address_space_place(space, &result.walk, result.end,
                                                    thread->walked_ns, &look->census->tree);
    if (status.state == 'T' || status.state == 't')
        return labelled(look, stack.node, LABEL_STOPPED);
    if (stack.is_in_agent && (waits_for_recorder(call) || !stack.node))
        return labelled(look, stack.node, LABEL_WAITING_FOR_CAIRN);
    return stack.node;
}

/* Under timers, threads without the agent and those that libc starts for itself get no samples. */
static uint64_t take_unsampled(const struct look *look, uint64_t running_ns)
{
    const struct record_settings *settings = &look->census->settings;
    struct census_thread *thread = look->thread;
    if (settings->cpu != PROFILE_CPU_TIMER || thread->was_sampled)
        return settings->cpu == PROFILE_CPU_OFF ? running_ns : 0;
    thread->unsampled_ns += running_ns;
    if (!running_ns || thread->unsampled_ns < LOADER_RUN_NS)
        return 0;
    const struct address_space *space = &look->process->space;
    if (!address_space_has_agent(space))
        refresh_mappings(look, MAPPINGS_REST_FACTOR);
    uint64_t grace_ns = TIMER_GRACE_NS + TIMER_GRACE_PERIODS * (uint64_t)1000000000 / settings->hz;
    if (!thread->has_no_timer && thread->unsampled_ns < grace_ns &&
        (address_space_has_agent(space) || !space->files.count))
        return 0;
    if (!thread->has_no_timer)
        running_ns = thread->unsampled_ns;
    thread->has_no_timer = true;
    return running_ns;
}

/* The time between two looks, since the recording began. */
struct stretch {
    uint64_t from_ns, to_ns;
};

/* Spreads it over the stretch, which may hold many points of the timeline. */
static void book(const struct look *look, uint32_t stack, uint64_t ns, struct stretch stretch)
{
    struct census_entry *entry = entry_of(look);
    if (stack && stack == look->census->refused_stack)
        entry->refused_ns += ns;
    uint64_t step_ns = grid_detail_step_ns(stretch.to_ns);
    while (step_ns * MAX_PARTS < stretch.to_ns - stretch.from_ns)
        step_ns *= 2;
    for (uint64_t time_ns = stretch.from_ns; ns;) {
        uint64_t next_ns = grid_next_ns(time_ns, step_ns);
        uint64_t part =
            next_ns >= stretch.to_ns
                ? ns
                : (uint64_t)((__uint128_t)ns * (next_ns - time_ns) / (stretch.to_ns - time_ns));
        tally_sampled(&entry->image->tally, look->thread->tally, stack, time_ns)[SAMPLED_WALL_NS] +=
            part;
        ns -= part;
        time_ns = next_ns;
    }
}

static void book_labelled(const struct look *look, uint32_t parent, enum code_label label,
                          uint64_t ns, struct stretch stretch)
{
    if (ns)
        book(look, labelled(look, parent, label), ns, stretch);
}

/* `before` is the account as the last look left it, and the thread's `blocked_stack` is that
 * look's. */
static void book_shares(const struct look *look, struct time_shares shares,
                        const struct time_account *before, uint32_t blocked_stack, bool is_last)
{
    struct census_thread *thread = look->thread;
    if (pauses_cover(look->census->pauses, (uint32_t)look->process->pid, thread->account.until_ns))
        return;
    struct stretch all = {since_start(look, before->until_ns),
                          since_start(look, thread->account.until_ns)};
    uint64_t turn_ns = before->is_blocked && blocked_stack ? (all.from_ns + all.to_ns) / 2 : 0;
    book_labelled(look, 0, LABEL_RUNNING, take_unsampled(look, shares.running), all);
    if (before->is_blocked && shares.running < BRIEF_RUN_NS)
        book_labelled(look, thread->blocked_stack, LABEL_WAITING_FOR_CPU, shares.runnable, all);
    else
        thread->unplaced_ns += shares.runnable;
    /* Its first sample after a sleep may be still to come. */
    if (thread->running_stack || blocked_stack || is_last ||
        thread->unplaced_ns > MAX_UNPLACED_NS || look->census->settings.cpu == PROFILE_CPU_OFF) {
        book_labelled(look, thread->running_stack, LABEL_WAITING_FOR_CPU, thread->unplaced_ns, all);
        thread->unplaced_ns = 0;
    }
    book(look, thread->blocked_stack, shares.blocked_before,
         (struct stretch){all.from_ns, turn_ns ? turn_ns : all.to_ns});
    book(look, blocked_stack, shares.blocked_now,
         (struct stretch){turn_ns ? turn_ns : all.from_ns, all.to_ns});
    book_labelled(look, 0, LABEL_UNSAMPLED, shares.unseen, all);
}

static void take_latest_sample(const struct look *look)
{
    struct census *census = look->census;
    struct census_thread *thread = look->thread;
    uint32_t sampled = latest_samples_take(census->stacks->latest_samples,
                                           (uint32_t)look->process->pid, thread->known_tid);
    if (!sampled)
        return;
    thread->was_sampled = true;
    thread->running_stack = stack_tree_node(&census->tree, 0, CENSUS_SAMPLED | sampled);
    track_fill_in(&entry_of(look)->tracks.items[thread->tally], thread->running_stack);
}

/* A library may have been loaded or replaced just before the thread blocked. */
static bool needs_another_walk(const struct look *look)
{
    struct census_thread *thread = look->thread;
    if (!thread->is_doubted)
        return false;
    refresh_mappings(look, MAPPINGS_REST_FACTOR);
    if (look->process->space.version != thread->walked_version)
        return true;
    thread->is_doubted = look->process->space_read_ns < thread->walked_ns;
    return false;
}

bool look_at_thread(const struct look *look)
{
    struct census_thread *thread = look->thread;
    struct thread_times times;
    if (!thread_read_times(id_of(look), &times))
        return false;
    take_latest_sample(look);
    struct time_account last = thread->account;
    bool is_quiet = last.is_blocked && !has_run(last.times, times);
    uint32_t stack = 0;
    if (!is_quiet || needs_another_walk(look)) {
        for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
            struct thread_times before = times;
            if ((stack = read_blocked_stack(look, &times)) || !has_run(before, times))
                break;
        }
    } else {
        stack = thread->blocked_stack;
    }

    uint64_t now = monotonic_ns();
    struct time_shares shares = time_account_look(&thread->account, now, times, stack != 0);
    book_shares(look, shares, &last, stack, false);
    thread->blocked_stack = stack ? stack : thread->blocked_stack;
    thread->quiet_looks =
        last.is_blocked && stack && !has_run(last.times, times) ? thread->quiet_looks + 1 : 0;
    if (thread->quiet_looks)
        thread->running_stack = 0;
    look_note(look, stack ? ACTIVITY_BLOCKED : ACTIVITY_RUNNING, now, shares.running);
    return true;
}

void look_back(const struct look *look, uint64_t time_ns)
{
    struct census_thread *thread = look->thread;
    struct time_account last = thread->account;
    book_shares(look, time_account_close(&thread->account, time_ns), &last,
                last.is_blocked ? thread->blocked_stack : 0, true);
}

void look_note(const struct look *look, enum profile_activity activity, uint64_t time_ns,
               uint64_t busy_ns)
{
    const struct census_thread *thread = look->thread;
    uint32_t stack = activity == ACTIVITY_BLOCKED ? thread->blocked_stack : thread->running_stack;
    track_add(&entry_of(look)->tracks.items[thread->tally],
              (struct track_stop){since_start(look, time_ns), busy_ns,
                                  activity == ACTIVITY_GONE ? 0 : stack, activity});
}
