/* Finds out who holds the lock that a thread waits for. Each lock is looked at once in a round. */
#include "record/wall/tracker.h"

#include "base/memory.h"
#include "os/time.h"

enum {
    OWNER_READINGS = 6, /* of a busy lock, which is often free for a moment */
    MAX_OPEN_HOLDS = 256,
    MAX_OPEN_PROBES = 8, /* each takes two descriptors, and locked memory */
    PROBES_PER_ROUND = 2,
    REMEMBERED_ROUNDS = 128,
};

/* A lock that a thread has lately waited for. */
struct waited_lock {
    uint64_t round; /* of the last look */
    string_id name;
    struct hold *hold; /* the latest */
    bool has_had_holder;
    uint32_t owner; /* as in struct lock_owner */
};

static struct hold *closed_hold(const struct thread_poll *waiter, const struct thread_poll *holder,
                                uint32_t stack)
{
    return hold_new(waiter->tracker, (struct hold){.pid = waiter->process->pid,
                                                   .holder_pid = holder ? holder->process->pid : 0,
                                                   .holder = holder ? holder->thread->known_tid : 0,
                                                   .stack = stack});
}

static struct hold *labelled_hold(const struct thread_poll *waiter,
                                  const struct thread_poll *holder, enum code_label label)
{
    return closed_hold(waiter, holder, stack_tree_label(&waiter->tracker->tree, 0, label));
}

/* A reference to the open hold of that lock and holder; NULL if too many are open. */
static struct hold *open_hold(const struct thread_poll *waiter, pid_t holder_pid, uint32_t holder)
{
    struct wall_tracker *tracker = waiter->tracker;
    uint64_t address = waiter->thread->cause.address;
    struct hold *hold = NULL;
    hold_assign(&hold, holds_find(tracker, waiter->process->pid, address, holder));
    if (hold || tracker->open_holds.count >= MAX_OPEN_HOLDS)
        return hold;
    return hold_new(tracker, (struct hold){.pid = waiter->process->pid,
                                           .address = address,
                                           .holder_pid = holder_pid,
                                           .holder = holder});
}

static bool may_open_probe(const struct wall_tracker *tracker)
{
    size_t open = 0;
    VEC_EACH (hold, tracker->open_holds)
        open += holder_probe_is_open(&(*hold)->probe);
    return open < MAX_OPEN_PROBES && tracker->round_probes < PROBES_PER_ROUND;
}

static struct hold *ask_running_holder(const struct thread_poll *waiter,
                                       const struct thread_poll *holder, struct lock_owner owner)
{
    struct wall_tracker *tracker = waiter->tracker;
    /* Another process has the lock at an address of its own. */
    bool is_near = holder->process == waiter->process;
    bool has_timers = tracker->inputs.settings.cpu == PROFILE_CPU_TIMER && is_near;
    struct hold *hold = tracker->events || has_timers
                            ? open_hold(waiter, holder->process->pid, holder->thread->known_tid)
                            : NULL;
    if (!hold)
        return labelled_hold(waiter, holder, LABEL_RUNNING);
    if (holder->thread->held_lock == hold->address)
        hold->sampled_stack = holder->thread->held_stack;
    if (has_timers && !hold->question) {
        hold->question = lock_inquiry_ask(tracker->inputs.lock_inquiry, (uint32_t)hold->pid,
                                          owner.tid, owner.address, owner.value);
    } else if (tracker->events && !holder_probe_is_open(&hold->probe) && may_open_probe(tracker)) {
        tracker->round_probes++;
        hold->probe = (struct holder_probe){
            .lock = waiter->thread->cause, .owner = owner.tid, .tid = waiter->process->pid};
        perf_events_open_probe(&hold->probe.events, tracker->events, holder->thread->tid,
                               is_near ? owner.address : 0);
    }
    return hold;
}

static struct hold *ask_for_release(const struct thread_poll *waiter)
{
    struct wall_process *process = waiter->process;
    struct hold *hold = address_space_has_agent(&process->space) &&
                                settings_need_agent(&waiter->tracker->inputs.settings)
                            ? open_hold(waiter, process->pid, 0)
                            : NULL;
    if (hold && !hold->question)
        hold->question = lock_inquiry_ask(waiter->tracker->inputs.lock_inquiry,
                                          (uint32_t)process->pid, 0, hold->address, 0);
    return hold ? hold : labelled_hold(waiter, NULL, LABEL_UNKNOWN_HOLDER);
}

bool contention_find_owner(const struct thread_poll *waiter, uint32_t owner,
                           struct thread_poll *holder)
{
    *holder = (struct thread_poll){waiter->tracker, waiter->process,
                                   wall_process_find_thread(waiter->process, owner)};
    VEC_EACH (process, waiter->tracker->processes) {
        if (holder->thread || !waiter->thread->cause.is_shared)
            break;
        holder->process = *process;
        holder->thread = (*process)->is_in_namespace == waiter->process->is_in_namespace
                             ? wall_process_find_thread(*process, owner)
                             : NULL;
    }
    return holder->thread;
}

static bool is_still_owner(const struct thread_poll *waiter, uint32_t tid)
{
    struct lock_owner owner;
    return lock_read_owner(waiter->thread->tid, &waiter->thread->cause, &owner) && owner.tid == tid;
}

/* The thread that forks keeps its locks in the child, and they keep its old tid. */
static bool may_be_first_thread(const struct thread_poll *waiter, uint32_t owner)
{
    pid_t pid = waiter->process->pid;
    struct thread_status first;
    if (waiter->thread->tid == pid || !thread_read_status((struct thread_id){pid, pid}, &first) ||
        !first.is_forked || first.is_exiting)
        return false;
    VEC_EACH (thread, waiter->process->tally.threads)
        if (thread->tid == owner)
            return false;
    return true;
}

bool contention_owner_has_ended(const struct thread_poll *waiter, uint32_t owner)
{
    /* A stream's owner is only inferred. */
    if (waiter->thread->cause.is_shared || waiter->thread->cause.type == LOCK_STREAM ||
        may_be_first_thread(waiter, owner))
        return false;
    bool is_living = false;
    number_list tids = procfs_threads(waiter->process->pid);
    VEC_EACH (tid, tids) {
        struct thread_id id = {waiter->process->pid, *tid};
        struct thread_status status;
        is_living |=
            (waiter->process->is_in_namespace ? thread_inner_tid(id) : (uint32_t)*tid) == owner &&
            thread_read_status(id, &status) && !status.is_exiting;
    }
    bool has_ended = tids.count && !is_living && is_still_owner(waiter, owner);
    VEC_FREE(tids);
    return has_ended;
}

/* The stack at which the thread is blocked with the lock; 0 if it runs. */
static uint32_t find_blocked_stack(const struct thread_poll *waiter,
                                   const struct thread_poll *holder, uint32_t owner,
                                   bool *has_let_go)
{
    const struct wall_thread *thread = holder->thread;
    struct thread_times times;
    /* What is read between two equal counts of a thread holds at one moment. */
    *has_let_go = !thread_read_times(poll_id(holder), &times);
    if (*has_let_go)
        return 0;
    if (thread->account.is_blocked && !thread_has_run(thread->account.times, times))
        return thread->blocked_stack;
    bool is_owner = is_still_owner(waiter, owner);
    struct halt halt = poll_look(holder, &times);
    *has_let_go = halt.stack && (!is_owner || halt.has_woken);
    return *has_let_go ? 0 : halt.stack;
}

/* Gives a reference; or NULL while the lock passes from one thread to the next. */
static struct hold *find_hold(const struct thread_poll *waiter, struct waited_lock *lock)
{
    const struct wait_cause *cause = &waiter->thread->cause;
    if (cause->type == LOCK_RUST)
        return ask_for_release(waiter);
    if (cause->type == LOCK_OPAQUE)
        return labelled_hold(waiter, NULL, LABEL_UNKNOWN_HOLDER);
    for (int i = 0; i < OWNER_READINGS; i++) {
        struct lock_owner owner;
        struct thread_poll holder;
        if (!lock_read_owner(waiter->thread->tid, cause, &owner))
            return NULL;
        lock->owner = owner.tid;
        if (owner.has_readers && !owner.tid)
            return labelled_hold(waiter, NULL, LABEL_UNKNOWN_HOLDER);
        if (!owner.tid)
            continue;
        if (!contention_find_owner(waiter, owner.tid, &holder))
            return labelled_hold(waiter, NULL,
                                 contention_owner_has_ended(waiter, owner.tid)
                                     ? LABEL_ENDED_HOLDER
                                     : LABEL_UNKNOWN_HOLDER);
        bool has_let_go;
        uint32_t stack = find_blocked_stack(waiter, &holder, owner.tid, &has_let_go);
        if (stack)
            return closed_hold(waiter, &holder, stack);
        if (!has_let_go)
            return ask_running_holder(waiter, &holder, owner);
    }
    return NULL;
}

/* Threads that are still asleep after a release wait because of the one that released. If none has
 * been seen yet, the next stands in for it. */
static void look_at_lock(const struct thread_poll *waiter, struct waited_lock *lock)
{
    struct hold *hold = find_hold(waiter, lock);
    if (!hold && lock->has_had_holder)
        return;
    if (hold && lock->hold && !lock->has_had_holder)
        hold_pass_on(waiter->tracker, lock->hold, hold);
    lock->has_had_holder = hold;
    if (!hold && !(hold = open_hold(waiter, waiter->process->pid, 0)))
        hold = labelled_hold(waiter, NULL, LABEL_UNKNOWN_HOLDER);
    hold_assign(&lock->hold, hold);
    hold_assign(&hold, NULL);
}

void contention_follow(const struct thread_poll *waiter, struct lock_watch *watch)
{
    struct wall_tracker *tracker = waiter->tracker;
    struct wall_process *process = waiter->process;
    uint64_t address = waiter->thread->cause.address;
    struct waited_lock *lock = map_get_pointer(&process->locks, address);
    if (!lock) {
        lock = xcalloc(1, sizeof *lock);
        lock->name = lock_symbols_name(&tracker->symbols, &process->space, address,
                                       waiter->thread->cause.type != LOCK_RUST);
        map_put(&process->locks, address, (uintptr_t)lock);
    }
    if (lock->round != tracker->rounds) {
        lock->round = tracker->rounds;
        look_at_lock(waiter, lock);
    }
    *watch = (struct lock_watch){.name = lock->name, .owner = lock->owner};
    hold_assign(&watch->hold, lock->hold);
}

void contention_forget(struct wall_process *process, uint64_t round)
{
    struct map kept = {0};
    MAP_EACH (entry, process->locks) {
        struct waited_lock *lock = (struct waited_lock *)(uintptr_t)entry->value;
        if (round - lock->round < REMEMBERED_ROUNDS) {
            map_put(&kept, entry->key, entry->value);
        } else {
            hold_assign(&lock->hold, NULL);
            free(lock);
        }
    }
    map_free(&process->locks);
    process->locks = kept;
}
