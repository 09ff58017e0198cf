#include "record/target/attach.h"

#include "base/memory.h"
#include "os/signals.h"
#include "os/thread.h"
#include "record/common/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { REAPING_MS = 200 };

static sigset_t signals_taken(void)
{
    return SIGNAL_SET(SIGINT, SIGTERM, SIGHUP, SIGCONT);
}

void attach_prepare(void)
{
    sigset_t signals = signals_taken();
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

bool attach_load(struct attacher *attacher, const char *agent_path,
                 const struct record_settings *settings, struct error *error)
{
    /* The process would wait for a stopped recorder, and its users with it. */
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    if (!attacher_start(attacher, agent_path, error))
        return false;
    attacher_ask(attacher, (struct agent_order){ATTACH_LOAD, (pid_t)settings->attached_pid,
                                                .uses_timers = settings->cpu == PROFILE_CPU_TIMER});
    struct attacher_answer answer = attacher_receive(attacher);
    *error = answer.error;
    return answer.has_succeeded;
}

/* Lets agents in meanwhile. */
static struct attacher_answer await_answer(const struct attacher *attacher, struct channel *channel,
                                           pid_t pid)
{
    struct pollfd events[] = {{attacher->socket, POLLIN, 0}, {channel->listener, POLLIN, 0}};
    while (!events[0].revents && !(events[1].revents & POLLHUP)) {
        poll(events, COUNT_OF(events), -1);
        if (events[1].revents)
            channel_admit(channel, channel->control->follows_children ? 0 : pid);
    }
    return attacher_receive(attacher);
}

static struct attacher_answer order(const struct attacher *attacher, struct channel *channel,
                                    enum attach_step step, pid_t pid)
{
    attacher_ask(attacher,
                 (struct agent_order){step, pid, channel->control->timer_hz, channel->ticket});
    return await_answer(attacher, channel, pid);
}

static struct attacher_answer join(const struct attacher *attacher, struct channel *channel,
                                   pid_t pid, void (*on_trouble)(const char *message))
{
    struct wire_control *control = channel->control;
    control->writes_jumps = true;
    control->pending_jumps = 0;
    struct attacher_answer answer = order(attacher, channel, ATTACH_JOIN, pid);
    control->writes_jumps = false;
    uint64_t first_list = atomic_exchange(&control->pending_jumps, 0);
    if (!answer.has_succeeded || !first_list)
        return answer;
    attacher_ask_to_patch(attacher, pid, first_list);
    struct attacher_answer patched = await_answer(attacher, channel, pid);
    if (!patched.has_succeeded && procfs_is_alive(pid)) {
        control->gaps |= 1u << WIRE_GAP_UNPATCHED;
        on_trouble(patched.error.message);
    }
    return answer;
}

bool attach_join(const struct attacher *attacher, struct channel *channel, const number_list *pids,
                 void (*on_trouble)(const char *message), struct error *error)
{
    thread_ask_for_short_turns(); /* a borrowed thread waits to be let in */
    struct attacher_answer answer = join(attacher, channel, pids->items[0], on_trouble);
    *error = answer.error;
    if (!answer.has_succeeded)
        return false;
    /* Two short calls hold a thread for less time than one that does both. */
    for (const int *pid = pids->items + 1; pid < pids->items + pids->count; pid++) {
        if ((answer = order(attacher, channel, ATTACH_LOAD, *pid)).has_succeeded)
            answer = join(attacher, channel, *pid, on_trouble);
        if (!answer.has_succeeded && procfs_is_alive(*pid)) {
            channel->control->gaps |= 1u << WIRE_GAP_UNJOINED;
            error_add_context(&answer.error, "recording without the heap of a child");
            on_trouble(answer.error.message);
        }
    }
    return true;
}

void attach_leave(const struct attacher *attacher, const struct profile *profile)
{
    if (!attacher->pid)
        return;
    VEC_EACH (process, profile->processes)
        if (process->ending == PROFILE_ENDING_RUNNING)
            attacher_ask(attacher, (struct agent_order){ATTACH_LEAVE, .pid = (pid_t)process->pid});
    attacher_dismiss(attacher);
}

/* Returns whether the recording goes on. */
static bool handle_signal(int signals, struct control *control)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return true;
    if (control_is_wake(&info)) {
        if (control)
            control_answer_waiting(control);
        raise(SIGSTOP);
    }
    return info.ssi_signo == SIGCONT;
}

bool attach_wait(int pidfd, struct channel *channel, pid_t only_pid, struct control *control,
                 uint64_t deadline_ns)
{
    sigset_t taken = signals_taken();
    int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd events[] = {
        {pidfd, POLLIN, 0}, {channel->listener, POLLIN, 0}, {signals, POLLIN, 0}};
    while (!events[0].revents && !(events[1].revents & POLLHUP) &&
           milliseconds_until(deadline_ns) && handle_signal(signals, control)) {
        poll(events, 3, milliseconds_until(deadline_ns));
        if (events[1].revents)
            channel_admit(channel, only_pid);
    }
    close(signals);
    return events[0].revents;
}

/* The first version of struct pidfd_info, which older headers lack. */
struct process_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};

#define GET_PROCESS_FACTS _IOWR(0xff, 11, struct process_facts)
enum { FACT_OF_EXIT = 1 << 3 };

bool attach_read_status(int pidfd, int *wait_status)
{
    poll(&(struct pollfd){pidfd, 0, 0}, 1, REAPING_MS); /* for POLLHUP */
    struct process_facts facts = {.mask = FACT_OF_EXIT};
    bool is_known = ioctl(pidfd, GET_PROCESS_FACTS, &facts) == 0 && facts.mask & FACT_OF_EXIT;
    *wait_status = facts.wait_status;
    return is_known;
}
