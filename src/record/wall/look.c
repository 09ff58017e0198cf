/* Finds where a thread is blocked, and what it waits for. */
#include "record/wall/tracker.h"

#include "os/hold.h"
#include "os/time.h"
#include "record/tally/tally.h"
#include "record/wall/blocked_stack.h"
#include "unwind/kept_stack.h"

#include <sys/syscall.h>

bool poll_refresh_mappings(const struct thread_poll *poll, enum mappings_rest rest)
{
    struct wall_process *process = poll->process;
    if (process->space_read_ns &&
        monotonic_ns() - process->space_read_ns < rest * process->space_cost_ns)
        return false;
    uint64_t before = thread_cpu_ns();
    address_space_read(&process->space, &poll->tracker->files, poll->thread->tid);
    process->space_cost_ns = thread_cpu_ns() - before;
    process->space_read_ns = monotonic_ns();
    return true;
}

/* The agent's other calls are made for the program, or are brief. */
static bool waits_for_recorder(long call)
{
    return call == SYS_futex || call == SYS_connect || call == SYS_recvmsg;
}

static struct halt labelled(const struct thread_poll *poll, uint32_t stack, enum code_label label,
                            enum wait_kind kind)
{
    return (struct halt){stack_tree_label(&poll->tracker->tree, stack, label), .cause.kind = kind};
}

static void follow_name(const struct thread_poll *poll, const struct thread_status *status)
{
    struct wall_thread *thread = poll->thread;
    if (strcmp(status->name, thread->name) == 0)
        return;
    memcpy(thread->name, status->name, sizeof thread->name);
    tally_name_thread(&poll->process->tally, thread->known_tid, thread->name);
}

static struct wait_cause find_cause(const struct thread_poll *poll, const struct thread_call *call,
                                    const struct walk *walk)
{
    struct wait_cause cause = wait_cause_find(&poll->tracker->symbols, &poll->process->space,
                                              poll->thread->tid, call, walk);
    if (cause.kind == WAIT_JOIN && !wall_process_find_thread(poll->process, cause.joined))
        cause.kind = WAIT_CONDITION;
    return cause;
}

struct halt poll_look(const struct thread_poll *poll, struct thread_times *times)
{
    struct wall_thread *thread = poll->thread;
    struct address_space *space = &poll->process->space;
    struct unwind_registers registers;
    struct thread_status status;
    struct thread_call call;
    enum thread_halt halt = thread_read_halt(poll_id(poll), &call, &registers);
    if (halt == HALT_NONE)
        return (struct halt){0};

    struct blocked_walk result = {
        .walk = {.frames = poll->tracker->frames, .capacity = UNWIND_MAX_DEPTH}};
    bool is_fresh = halt == HALT_REFUSED || poll_refresh_mappings(poll, REST_USUALLY);
    bool is_read =
        halt == HALT_FOUND && blocked_stack_walk(space, thread->tid, &registers, &result);
    if (is_read && result.end == WALK_BROKEN && !is_fresh &&
        (is_fresh = poll_refresh_mappings(poll, REST_AFTER_BAD_WALK)))
        is_read = blocked_stack_walk(space, thread->tid, &registers, &result);
    struct wait_cause cause =
        is_read ? find_cause(poll, &call, &result.walk) : (struct wait_cause){0};
    struct thread_times after;
    if (!thread_read_status(poll_id(poll), &status) || !thread_read_times(poll_id(poll), &after))
        return (struct halt){0};
    /* Many waits for a lock are briefer than a walk. One that has reached the root from the
     * registers of that wait has read frames that were still in place. */
    bool has_woken = thread_has_run(*times, after);
    if ((has_woken && (cause.kind != WAIT_LOCK || result.end != WALK_ROOT)) ||
        (!is_read && status.state == 'R')) {
        *times = after;
        return (struct halt){0};
    }

    follow_name(poll, &status);
    thread->walked_ns = monotonic_ns();
    thread->walked_version = space->version;
    thread->has_stale_mappings = is_read && !is_fresh;
    if (!is_read) {
        struct halt refused = labelled(poll, 0, LABEL_BLOCKED, WAIT_OTHER);
        poll->tracker->refused_stack = refused.stack;
        return refused;
    }
    struct placed_stack stack = address_space_place(space, &result.walk, result.end,
                                                    thread->walked_ns, &poll->tracker->tree);
    if (status.state == 't' && thread_is_held_here(thread->tid))
        return labelled(poll, stack.node, LABEL_WAITING_FOR_CAIRN, WAIT_CAIRN);
    if (status.state == 'T' || status.state == 't')
        return labelled(poll, stack.node, LABEL_STOPPED, WAIT_STOPPED);
    if (stack.is_in_agent && (waits_for_recorder(call.number) || !stack.node))
        return labelled(poll, stack.node, LABEL_WAITING_FOR_CAIRN, WAIT_CAIRN);
    return (struct halt){stack.node, cause, has_woken};
}
