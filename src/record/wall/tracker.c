#include "record/wall/tracker.h"

#include "base/memory.h"
#include "os/time.h"
#include "record/tally/tally.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    /* Threads that have been quiet for this many polls take turns, about so many in a round. In a
       crowd, one poll is enough. */
    QUIET_POLLS = 4,
    QUIET_PER_ROUND = 24,
    ROUNDS_PER_SWEEP = 64, /* of the locks that are remembered */
};

struct wall_process *wall_find_process(const struct wall_tracker *tracker, pid_t pid)
{
    VEC_EACH (process, tracker->processes)
        if ((*process)->pid == pid)
            return *process;
    return NULL;
}

struct wall_thread *wall_process_find_thread(const struct wall_process *process, uint32_t inner_tid)
{
    VEC_EACH (thread, process->threads)
        if (thread->inner_tid == inner_tid)
            return thread;
    return NULL;
}

static bool read_living(struct thread_id id, struct thread_status *status)
{
    return thread_read_status(id, status) && status->state != 'Z' && status->state != 'X';
}

static uint64_t midway(uint64_t earliest, uint64_t latest)
{
    return earliest < latest ? earliest + (latest - earliest) / 2 : latest;
}

/* The kernel gives a thread's birth as a tick, of a hundredth of a second. */
struct tick {
    uint64_t start_ns, end_ns;
};

static struct tick tick_of_birth(const struct thread_status *status)
{
    uint64_t tick_ns = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK), now = monotonic_ns();
    uint64_t age = clock_read_ns(CLOCK_BOOTTIME) - status->start_ticks * tick_ns;
    uint64_t start_ns = age < now ? now - age : 0;
    return (struct tick){start_ns, start_ns + tick_ns};
}

/* One that is found blocked also stands for others like it that came and went between two rounds.
 * One that is running needs no more time than it is known to have had. */
static uint64_t estimate_birth(const struct wall_tracker *tracker,
                               const struct thread_status *status, struct thread_times times)
{
    struct tick tick = tick_of_birth(status);
    uint64_t now = monotonic_ns(), counted = times.running_ns + times.runnable_ns;
    uint64_t latest = MIN(tick.end_ns, counted < now ? now - counted : 0);
    if (status->state == 'R')
        return latest;
    uint64_t earliest = tick.start_ns - MIN(tick.start_ns, (tick.end_ns - tick.start_ns) / 2);
    return MIN(latest, MAX(earliest, midway(tracker->last_round_ns, now)));
}

static uint64_t estimate_end(const struct wall_tracker *tracker, uint64_t last_seen_ns)
{
    return tracker->is_ending ? monotonic_ns() : midway(last_seen_ns, monotonic_ns());
}

/* `parent` may be NULL. */
static void begin_image(struct wall_tracker *tracker, struct wall_process *process,
                        const struct thread_status *status, struct process_entry *parent,
                        bool is_forked, uint64_t time_ns)
{
    process->entry = process_table_begin(tracker->inputs.processes,
                                         (struct process_entry){
                                             .source = SOURCE_WALL,
                                             .pid = (uint32_t)process->pid,
                                             .is_forked = is_forked,
                                             .parent = parent,
                                             .start_ns = since_start(&tracker->inputs, time_ns),
                                             .name = xstrdup(status->name),
                                             .command = procfs_command(process->pid),
                                             .tally = &process->tally,
                                         });
    if (!tracker->root)
        tracker->root = process_table_hold(tracker->inputs.processes, process->entry);
    process->refused_ns = 0;
    process->layout = status->layout;
    process->space = (struct address_space){.stacks = tracker->inputs.stacks, .pid = process->pid};
    process->space_read_ns = 0;
}

static void end_image(struct wall_tracker *tracker, struct wall_process *process, uint64_t time_ns,
                      enum profile_ending ending)
{
    holds_end(tracker, process);
    contention_forget(process, UINT64_MAX);
    process_table_end(tracker->inputs.processes, process->entry,
                      since_start(&tracker->inputs, time_ns), ending);
    address_space_free(&process->space);
}

static void begin_thread(struct wall_tracker *tracker, struct wall_process *process,
                         struct wall_thread thread, const struct thread_status *status,
                         uint64_t time_ns)
{
    memcpy(thread.name, status->name, sizeof thread.name);
    thread.inner_tid = process->is_in_namespace
                           ? thread_inner_tid((struct thread_id){process->pid, thread.tid})
                           : (uint32_t)thread.tid;
    thread.known_tid =
        tracker->inputs.settings.cpu == PROFILE_CPU_PERF ? (uint32_t)thread.tid : thread.inner_tid;
    thread.tally = tally_begin_thread(&process->tally, thread.known_tid, thread.name);
    poll_add_to_track(&(struct thread_poll){tracker, process, &thread}, ACTIVITY_RUNNING, time_ns,
                      0);
    VEC_PUSH(process->threads, thread);
}

static void remove_thread(struct wall_tracker *tracker, struct wall_process *process, size_t index,
                          uint64_t time_ns)
{
    struct wall_thread *thread = &process->threads.items[index];
    poll_add_to_track(&(struct thread_poll){tracker, process, thread}, ACTIVITY_GONE, time_ns, 0);
    tally_end_thread(&process->tally, thread->known_tid, thread->name);
    tally_bound_threads(&process->tally);
    hold_assign(&thread->lock.hold, NULL);
    VEC_SWAP_REMOVE(process->threads, index);
}

static void end_thread(struct wall_tracker *tracker, struct wall_process *process, size_t index,
                       uint64_t time_ns)
{
    struct wall_thread *thread = &process->threads.items[index];
    struct thread_poll poll = {tracker, process, thread};
    poll_extrapolate(&poll, time_ns);
    deadlock_notice_end(&poll);
    remove_thread(tracker, process, index, thread->account.until_ns);
}

/* Its time counts from `earliest` if it is older than that. */
static void add_thread(struct wall_tracker *tracker, struct wall_process *process, pid_t tid,
                       uint64_t earliest)
{
    struct thread_id id = {process->pid, tid};
    struct thread_status status;
    struct thread_times times;
    if (!read_living(id, &status) || !thread_read_times(id, &times)) {
        process->zombie_count++;
        return;
    }
    uint64_t birth = estimate_birth(tracker, &status, times);
    struct time_account account = {
        .until_ns = tid == (pid_t)tracker->inputs.first_pid ? earliest : MAX(birth, earliest)};
    if (tick_of_birth(&status).end_ns < earliest ||
        times.running_ns + times.runnable_ns > monotonic_ns() - earliest)
        account =
            (struct time_account){status.state == 'R' ? monotonic_ns() : earliest, .times = times};
    begin_thread(tracker, process, (struct wall_thread){tid, .account = account}, &status,
                 account.until_ns);
}

static void list_threads(struct wall_tracker *tracker, struct wall_process *process,
                         uint64_t earliest)
{
    number_list tids = procfs_threads(process->pid);
    struct map listed = {0};
    VEC_EACH (tid, tids)
        map_put(&listed, (uint64_t)*tid, true);
    for (size_t i = process->threads.count; i--;) {
        struct thread_id id = {process->pid, process->threads.items[i].tid};
        struct thread_times times;
        /* A listing may skip threads while others end. */
        if (!map_remove(&listed, (uint64_t)id.tid) &&
            !(tids.count && thread_read_times(id, &times)))
            end_thread(tracker, process, i, estimate_end(tracker, process->checked_ns));
    }
    process->zombie_count = 0;
    VEC_EACH (tid, tids)
        if (map_get(&listed, (uint64_t)*tid))
            add_thread(tracker, process, *tid, earliest);
    map_free(&listed);
    VEC_FREE(tids);
}

static bool was_asked_for(const struct wall_tracker *tracker, pid_t pid)
{
    VEC_EACH (attached, tracker->inputs.attached)
        if (*attached == pid)
            return true;
    return pid == (pid_t)tracker->inputs.first_pid;
}

/* `parent` is NULL for the first process and for an orphan. */
static void add_process(struct wall_tracker *tracker, pid_t pid, const struct wall_process *parent)
{
    struct thread_id id = {pid, pid};
    struct thread_status status;
    if (map_get(&tracker->known_pids, (uint64_t)pid) || !thread_read_status(id, &status) ||
        (status.is_exiting && status.thread_count <= 1))
        return;
    map_put(&tracker->known_pids, (uint64_t)pid, true);
    struct tick birth = tick_of_birth(&status);
    if (birth.end_ns < tracker->inputs.start_ns && !was_asked_for(tracker, pid))
        return; /* perf events do not follow it either */
    struct wall_process *process = xmalloc(sizeof *process);
    *process = (struct wall_process){pid, .is_in_namespace = thread_inner_tid(id) != (uint32_t)pid,
                                     .checked_ns = monotonic_ns()};
    bool is_forked = parent && (!status.layout || status.layout == parent->layout);
    begin_image(tracker, process, &status, parent ? parent->entry : tracker->root, is_forked,
                birth.start_ns);
    list_threads(tracker, process, tracker->inputs.start_ns);
    VEC_PUSH(tracker->processes, process);
}

/* The one thread of a process carries its account over. Of several, any may be the one that is
 * left. */
static void follow_exec(struct wall_tracker *tracker, struct wall_process *process,
                        const struct thread_status *status)
{
    uint64_t time_ns = midway(process->checked_ns, monotonic_ns());
    struct wall_thread last = process->threads.items[0];
    bool goes_on = process->threads.count == 1 && last.tid == process->pid;
    if (goes_on)
        remove_thread(tracker, process, 0, time_ns);
    while (process->threads.count)
        end_thread(tracker, process, 0, time_ns);
    struct process_entry *replaced = process_table_hold(tracker->inputs.processes, process->entry);
    end_image(tracker, process, time_ns, PROFILE_ENDING_EXEC);
    begin_image(tracker, process, status, replaced, false, time_ns);
    process_table_release(tracker->inputs.processes, replaced);
    if (goes_on)
        begin_thread(tracker, process,
                     (struct wall_thread){last.tid, .account = last.account,
                                          .blocked_stack = last.blocked_stack, .wait = last.wait,
                                          .unplaced_ns = last.unplaced_ns},
                     status, time_ns);
    else
        list_threads(tracker, process, time_ns);
}

static bool has_called_exec(const struct wall_process *process, const struct thread_status *status)
{
    if (status->layout)
        return status->layout != process->layout;
    return process->threads.count == 1 && process->threads.items[0].tid == process->pid &&
           strcmp(status->name, process->entry->name) != 0;
}

static void check_process(struct wall_tracker *tracker, struct wall_process *process)
{
    struct thread_status status;
    if (!process->threads.count) {
        list_threads(tracker, process, tracker->inputs.start_ns);
    } else if (!read_living((struct thread_id){process->pid, process->threads.items[0].tid},
                            &status)) {
        end_thread(tracker, process, 0, estimate_end(tracker, process->checked_ns));
        list_threads(tracker, process, tracker->inputs.start_ns);
    } else {
        if (has_called_exec(process, &status))
            follow_exec(tracker, process, &status);
        if (status.thread_count != process->threads.count + process->zombie_count)
            list_threads(tracker, process, tracker->inputs.start_ns);
    }
    if (process->threads.count)
        process->checked_ns = monotonic_ns();
}

static void find_children(struct wall_tracker *tracker, const struct wall_process *process,
                          pid_t tid)
{
    number_list children = thread_read_children((struct thread_id){process->pid, tid});
    VEC_EACH (child, children)
        add_process(tracker, *child, process);
    VEC_FREE(children);
}

/* Orphans come to the recorder. Its other children are copies of itself. */
static void find_orphans(struct wall_tracker *tracker)
{
    struct thread_id recorder = {getpid(), getpid()};
    number_list children = thread_read_children(recorder);
    VEC_EACH (child, children) {
        struct thread_status own, status;
        if (map_get(&tracker->known_pids, (uint64_t)*child) ||
            !thread_read_status(recorder, &own) ||
            !thread_read_status((struct thread_id){*child, *child}, &status))
            continue;
        if (status.layout == own.layout)
            map_put(&tracker->known_pids, (uint64_t)*child, true);
        else
            add_process(tracker, *child, NULL);
    }
    VEC_FREE(children);
}

static bool is_due(const struct wall_tracker *tracker, const struct wall_process *process,
                   const struct wall_thread *thread, size_t turns)
{
    return thread->quiet_polls < (turns > QUIET_POLLS ? 1 : QUIET_POLLS) ||
           thread->tid == (pid_t)tracker->inputs.first_pid || tracker->is_ending ||
           (tracker->rounds + (uint64_t)thread->tid) % turns == 0 ||
           latest_samples_has(tracker->inputs.stacks->latest_samples, (uint32_t)process->pid,
                              thread->known_tid);
}

/* Those from index `first` on. Returns whether one has run or ended. */
static bool poll_threads(struct wall_tracker *tracker, struct wall_process *process, size_t first,
                         size_t turns)
{
    bool has_changed = false;
    for (size_t i = process->threads.count; i-- > first;) {
        struct wall_thread *thread = &process->threads.items[i];
        if (!is_due(tracker, process, thread, turns))
            continue;
        if (!poll_thread(&(struct thread_poll){tracker, process, thread}))
            end_thread(tracker, process, i, estimate_end(tracker, thread->account.until_ns));
        else if (thread->quiet_polls)
            continue;
        else if (tracker->inputs.settings.follows_children)
            find_children(tracker, process, thread->tid);
        has_changed = true;
    }
    return has_changed;
}

/* Returns whether anything has happened in it. */
static bool visit(struct wall_tracker *tracker, struct wall_process *process, size_t turns)
{
    if (process->threads.count == 1 && !is_due(tracker, process, process->threads.items, turns))
        return false;
    check_process(tracker, process);
    size_t before = process->threads.count;
    bool has_changed = poll_threads(tracker, process, 0, turns);
    size_t left = process->threads.count;
    if (left < before) { /* as many new ones would have left the count as it was */
        list_threads(tracker, process, tracker->inputs.start_ns);
        poll_threads(tracker, process, left, turns);
    }
    return has_changed || !process->threads.count;
}

static void free_process(struct wall_process *process)
{
    VEC_FREE(process->left_deadlocks);
    VEC_EACH (thread, process->threads)
        hold_assign(&thread->lock.hold, NULL);
    contention_forget(process, UINT64_MAX);
    tally_free(&process->tally);
    VEC_FREE(process->threads);
    free(process);
}

void wall_tracker_round(struct wall_tracker *tracker)
{
    uint64_t began_ns = monotonic_ns();
    bool has_changed = !tracker->rounds++;
    if (has_changed) {
        struct thread_times own;
        tracker->lacks_times =
            !thread_read_times((struct thread_id){getpid(), gettid()}, &own) || !own.turns;
        tracker->lacks_children = tracker->inputs.settings.follows_children &&
                                  access("/proc/thread-self/children", F_OK) != 0;
        if (!tracker->lacks_times)
            add_process(tracker, (pid_t)tracker->inputs.first_pid, NULL);
    }
    holds_collect(tracker);
    tracker->round_probes = 0;
    size_t threads = 0;
    VEC_EACH (process, tracker->processes) {
        threads += (*process)->threads.count;
        if (tracker->rounds % ROUNDS_PER_SWEEP == 0)
            contention_forget(*process, tracker->rounds);
    }
    for (size_t i = 0; i < tracker->processes.count;) {
        struct wall_process *process = tracker->processes.items[i];
        has_changed |= visit(tracker, process, 1 + threads / QUIET_PER_ROUND);
        if (process->threads.count) {
            i++;
            continue;
        }
        end_image(tracker, process, estimate_end(tracker, process->checked_ns),
                  PROFILE_ENDING_UNKNOWN);
        map_remove(&tracker->known_pids, (uint64_t)process->pid);
        free_process(process);
        VEC_SWAP_REMOVE(tracker->processes, i);
    }
    if (has_changed && tracker->adopts_orphans && tracker->inputs.settings.follows_children &&
        !tracker->lacks_times)
        find_orphans(tracker);
    tracker->last_round_ns = began_ns;
    process_table_advance(tracker->inputs.processes, SOURCE_WALL,
                          since_start(&tracker->inputs, began_ns));
}

void wall_tracker_settle(struct wall_tracker *tracker, uint64_t now_ns)
{
    VEC_EACH (process, tracker->processes)
        VEC_EACH (thread, (*process)->threads)
            if (thread->account.is_blocked || tracker->is_ending)
                poll_extrapolate(&(struct thread_poll){tracker, *process, thread}, now_ns);
}

void wall_tracker_free(struct wall_tracker *tracker)
{
    VEC_EACH (process, tracker->processes)
        holds_end(tracker, *process);
    VEC_EACH (process, tracker->processes) {
        address_space_free(&(*process)->space);
        free_process(*process);
    }
    process_table_release(tracker->inputs.processes, tracker->root);
    VEC_FREE(tracker->processes);
    map_free(&tracker->known_pids);
    VEC_FREE(tracker->open_holds);
    VEC_FREE(tracker->waits);
    map_free(&tracker->wait_numbers);
    lock_symbols_free(&tracker->symbols);
    stack_tree_free(&tracker->tree);
    code_files_free(&tracker->files);
    free(tracker->frames);
    free(tracker);
}
