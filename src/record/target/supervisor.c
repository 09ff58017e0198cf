#include "record/target/supervisor.h"

#include "base/memory.h"
#include "os/signals.h"
#include "record/common/clock.h"
#include "wire/call_probe.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Descendants often end a moment after the program, and are then not worth a word. */
#define GRACE_NS 500000000u

/* A service manager signals the processes of a unit one after another. */
#define SIGNAL_WAIT_NS 20000000u

/* Before the recorder stops too, it has this long to see where the program's threads are, and to
 * serve the processes that still run. */
#define STOP_DELAY_NS 30000000u

bool supervisor_prepare(struct supervisor *supervisor, number_list *earlier_children,
                        char *last_argument, struct error *error)
{
    *supervisor = (struct supervisor){
        .earlier_children = earlier_children, .parent = -1, .stop_signal = SIGSTOP};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &supervisor->inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &supervisor->inherited.on_child);
    sentinel_start(&supervisor->sentinel, last_argument);
    foreground_open(&supervisor->foreground);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    supervisor->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    return supervisor->signals >= 0 || FAIL(error, "cannot watch for signals: %m");
}

static bool is_ending_signal(int signal)
{
    if (signal == SIGHUP)
        return !signal_is_ignored(signal); /* as under nohup */
    return signal == SIGINT || signal == SIGTERM || signal == SIGQUIT;
}

/* In a container, the recorder stands in the place that the program would have had. */
static bool is_init(void)
{
    return getpid() == 1;
}

static bool is_stop_signal(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* A stop signal discards a pending SIGCONT and the other way round, in the sentinel too. So it may
 * have had the earlier one, and passing that on now would undo the later. */
static bool is_overtaken(int signal)
{
    sigset_t pending;
    sigpending(&pending);
    if (signal == SIGCONT)
        return sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
               sigismember(&pending, SIGTTOU);
    return is_stop_signal(signal) && sigismember(&pending, SIGCONT);
}

/* Stops the recorder, so that its parent sees what it would see of the program. `channel` is NULL
 * once the recording is over. */
static void stop_with_program(struct supervisor *supervisor, const struct channel *channel)
{
    supervisor->stop_at_ns = 0;
    if (is_overtaken(SIGTSTP) || !(supervisor->has_ended || procfs_is_stopped(supervisor->program)))
        return;
    sentinel_guard(&supervisor->sentinel, supervisor->program, channel);
    signal_stop_with(supervisor->stop_signal);
    sentinel_end_guard(&supervisor->sentinel);
}

static void send_as_received(pid_t receiver, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    if (info->ssi_code == SI_QUEUE)
        sigqueue(receiver, signal, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else
        kill(receiver, signal);
}

/* The recorder's child that `pid` is or descends from; 0 if there is none, or it has gone. */
static pid_t child_above(pid_t pid)
{
    for (pid_t parent; pid && (parent = procfs_parent(pid)) != getpid();)
        pid = parent;
    return pid;
}

/* Whether the sender took the recorder for the program's parent, as a server does that says it is
 * ready. But `kill 1` is how a container ends itself, and a descendant that ends processes by name
 * or from a pid file means the program. */
static bool is_for_parent(const struct supervisor *supervisor, int signal, pid_t sender)
{
    if (sender == supervisor->program)
        return !(is_init() && is_ending_signal(signal));
    return !is_init() && !is_ending_signal(signal) && !is_stop_signal(signal) &&
           signal != SIGCONT && child_above(sender) == supervisor->program;
}

static void pass_on(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    pid_t program = supervisor->program;
    bool goes_up = is_for_parent(supervisor, signal, (pid_t)info->ssi_pid);
    /* A value can be queued only to one process. */
    if (info->ssi_code != SI_QUEUE && sentinel_saw(&supervisor->sentinel, signal, SIGNAL_WAIT_NS)) {
        /* timeout(1) signals its child and then the group, which a program alone gets as one. */
        if (signal < SIGRTMIN && signal != SIGCHLD)
            signal_take(signal, 0);
        pid_t group = getpgid(program);
        if (!supervisor->has_ended && group != getpgrp())
            kill(group == program ? -group : program, signal);
    } else if (goes_up) {
        if (getppid()) /* otherwise it is outside the namespace */
            send_as_received(getppid(), info);
    } else if (!supervisor->has_ended && !is_overtaken(signal)) {
        send_as_received(program, info);
    }
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

/* Returns whether it was one. */
static bool forget_earlier_child(struct supervisor *supervisor, pid_t pid)
{
    for (size_t i = 0; i < supervisor->earlier_children->count; i++) {
        if (supervisor->earlier_children->items[i] == pid) {
            VEC_SWAP_REMOVE(*supervisor->earlier_children, i);
            return true;
        }
    }
    return false;
}

/* A child stays in /proc until it is reaped, so a line of descendants cannot slip through. */
static bool has_only_earlier_children(const struct supervisor *supervisor)
{
    if (!supervisor->earlier_children->count || !supervisor->has_ended)
        return false;
    number_list children = procfs_children(getpid());
    bool has_no_others = children.count <= supervisor->earlier_children->count;
    VEC_FREE(children);
    return has_no_others;
}

static void notice_stop(struct supervisor *supervisor, int signal)
{
    if (signal == SIGTTIN || signal == SIGTTOU)
        foreground_lend(&supervisor->foreground, supervisor->program, true);
    supervisor->stop_signal = signal;
    supervisor->stop_at_ns = monotonic_ns() + STOP_DELAY_NS;
}

/* Returns whether the program or any of its descendants is left. */
static bool reap(struct supervisor *supervisor)
{
    int status;
    struct rusage usage;
    pid_t pid;
    while ((pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0) {
        bool is_program = pid == supervisor->program && !supervisor->has_ended;
        if (WIFSTOPPED(status)) {
            if (is_program)
                notice_stop(supervisor, WSTOPSIG(status));
        } else if (pid == supervisor->sentinel.pid) {
            supervisor->sentinel.pid = 0;
        } else if (!forget_earlier_child(supervisor, pid)) {
            supervisor->cpu_ns += timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
            if (is_program) {
                supervisor->has_ended = true;
                supervisor->wait_status = status;
                uint64_t max_rss = (uint64_t)usage.ru_maxrss * 1024;
                supervisor->program_max_rss = max_rss > supervisor->forked_rss ? max_rss : 0;
            }
        }
    }
    return pid == 0 && !has_only_earlier_children(supervisor);
}

static void handle_signal(struct supervisor *supervisor, struct control *control,
                          const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    pid_t sender = (pid_t)info->ssi_pid;
    if (control_is_wake(info)) {
        /* The shell has seen its job go on, and must see it stop again. */
        if (control)
            control_answer_waiting(control);
        supervisor->stop_at_ns = monotonic_ns();
    } else if (sender && sender == supervisor->sentinel.pid) {
        supervisor->stop_at_ns = monotonic_ns() + STOP_DELAY_NS;
    } else if (!supervisor->has_ended || sender == supervisor->program) {
        if (signal == SIGCONT)
            foreground_lend(&supervisor->foreground, supervisor->program, false);
        supervisor->was_told_to_end |= is_ending_signal(signal);
        pass_on(supervisor, info);
    } else if (is_ending_signal(signal)) {
        supervisor->has_given_up = true;
        supervisor->is_interrupted |= signal == SIGINT;
    } else if (signal == SIGTSTP || signal == SIGCONT) {
        supervisor->stop_signal = SIGTSTP;
        supervisor->stop_at_ns = signal == SIGTSTP ? monotonic_ns() : 0;
    }
}

static void handle_signals(struct supervisor *supervisor, struct control *control)
{
    struct signalfd_siginfo info;
    while (read(supervisor->signals, &info, sizeof info) == sizeof info) {
        bool is_about_child = info.ssi_signo == SIGCHLD && info.ssi_code > 0;
        if (!is_about_child && (pid_t)info.ssi_pid != getpid())
            handle_signal(supervisor, control, &info);
    }
}

/* Returns whether the program or any of its descendants is left. */
static bool handle_signals_and_children(struct supervisor *supervisor, struct control *control)
{
    bool had_ended = supervisor->has_ended;
    handle_signals(supervisor, control);
    bool has_children = reap(supervisor);
    if (supervisor->has_ended == had_ended)
        return has_children;
    handle_signals(supervisor, control); /* its last act may have been to signal its parent */
    supervisor->stop_at_ns = 0;
    sentinel_stop(&supervisor->sentinel);
    foreground_close(&supervisor->foreground, supervisor->program);
    return reap(supervisor);
}

static void tell_of_parents_death(struct supervisor *supervisor)
{
    close(supervisor->parent);
    supervisor->parent = -1;
    if (supervisor->death_signal && !supervisor->has_ended) {
        supervisor->was_told_to_end = true;
        kill(supervisor->program, supervisor->death_signal);
    }
}

/* 0 stands for never. */
static uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns && b_ns ? MIN(a_ns, b_ns) : a_ns | b_ns;
}

static bool has_come(uint64_t time_ns)
{
    return time_ns && monotonic_ns() >= time_ns;
}

bool supervisor_run(struct supervisor *supervisor, struct channel *channel, struct control *control,
                    pid_t program, bool follows_children, uint64_t deadline_ns,
                    void (*on_waiting)(void))
{
    supervisor->program = program;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); /* saving to a FIFO lets some through */
    uint64_t rss;
    procfs_rss(getpid(), &rss, &supervisor->forked_rss);
    bool is_recording = channel->control;
    if (is_recording) {
        channel->control->program_pid = (uint32_t)program;
        supervisor->parent = (int)SYSCALL_IF_ALLOWED(SYS_pidfd_open, getppid(), 0);
    }
    uint64_t grace_end = 0;
    while (!has_come(deadline_ns)) {
        struct pollfd events[] = {{channel->listener, POLLIN, 0},
                                  {supervisor->signals, POLLIN, 0},
                                  {supervisor->parent, POLLIN, 0}};
        uint64_t look_ns =
            supervisor->foreground.terminal < 0 ? grace_end : monotonic_ns() + FOREGROUND_LOOK_NS;
        poll(events, COUNT_OF(events),
             milliseconds_until(earlier(earlier(deadline_ns, supervisor->stop_at_ns), look_ns)));
        if (is_recording)
            supervisor->death_signal = (int)channel->control->death_signal;
        if (events[2].revents)
            tell_of_parents_death(supervisor);
        if (events[0].revents & POLLHUP) /* the channel was abandoned */
            return false;
        if (events[0].revents)
            channel_admit(channel, follows_children ? 0 : program);
        if (events[1].revents) {
            bool has_children = handle_signals_and_children(supervisor, control);
            supervisor->left_descendants = follows_children && has_children;
            /* A container ends with its program, and its manager must learn of that. */
            if (supervisor->has_ended &&
                (is_init() || supervisor->has_given_up || !supervisor->left_descendants))
                return true;
        }
        if (has_come(supervisor->stop_at_ns))
            stop_with_program(supervisor, is_recording ? channel : NULL);
        else if (!events[1].revents && !supervisor->stop_at_ns)
            foreground_lend(&supervisor->foreground, program, false);
        if (supervisor->has_ended && !grace_end && !supervisor->is_waiting)
            grace_end = monotonic_ns() + GRACE_NS;
        if (has_come(grace_end)) {
            if (supervisor->was_told_to_end && WIFSIGNALED(supervisor->wait_status))
                return true; /* whoever ended the program wants the command to end */
            grace_end = 0;
            supervisor->is_waiting = true;
            on_waiting();
        }
    }
    return false;
}

int supervisor_ending_signal(const struct supervisor *supervisor, bool was_interrupted)
{
    if (WIFSIGNALED(supervisor->wait_status))
        return WTERMSIG(supervisor->wait_status);
    /* Without the recorder, the script's next command would have got this Ctrl-C. */
    bool is_interrupted = supervisor->is_interrupted || was_interrupted || signal_take(SIGINT, 0);
    bool was_answered = supervisor->was_told_to_end || supervisor->is_waiting;
    return is_interrupted && !was_answered && !signal_is_ignored(SIGINT) ? SIGINT : 0;
}

void supervisor_close(struct supervisor *supervisor)
{
    sentinel_stop(&supervisor->sentinel);
    foreground_close(&supervisor->foreground, 0);
    if (supervisor->parent >= 0)
        close(supervisor->parent);
    if (supervisor->signals >= 0)
        close(supervisor->signals);
}
