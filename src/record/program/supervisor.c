#include "record/program/supervisor.h"

#include "record/system/clock.h"
#include "record/system/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Descendants often end a moment after the program, and are then not worth a word. */
#define GRACE_NS 500000000u

bool supervisor_prepare(struct supervisor *supervisor, char *last_argument, struct error *error)
{
    *supervisor = (struct supervisor){0};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &supervisor->inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &supervisor->inherited.on_child);
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        supervisor->strangers = procfs_children(getpid());
    witness_start(&supervisor->witness, last_argument);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    supervisor->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    return supervisor->signals >= 0 || FAIL(error, "cannot watch for signals: %m");
}

static bool is_ending_signal(int signal)
{
    struct sigaction action;
    if (signal == SIGHUP) /* nohup has it ignored, yet a blocked signal still arrives */
        return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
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

/* Stops the recorder, so that the shell sees its job stop. */
static void stop_with_program(struct supervisor *supervisor, int signal)
{
    sigset_t set = SIGNAL_SET(signal);
    supervisor->was_told_to_stop = false;
    witness_guard(&supervisor->witness, supervisor->has_ended ? 0 : supervisor->program);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    witness_guard(&supervisor->witness, 0);
}

/* A stop signal discards a pending SIGCONT and the other way round, in the witness too. So it may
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

static void pass_on(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    pid_t sender = (pid_t)info->ssi_pid, program = supervisor->program;
    if (sender == getpid() || (sender && sender == supervisor->witness.pid))
        return;
    /* Such as a server's word that it is ready. But `kill 1` is how a container ends itself. */
    bool is_for_parent = sender == program && !(is_init() && is_ending_signal(signal));
    if (witness_saw(&supervisor->witness, signal)) {
        /* timeout(1) signals its child and then the group, which a program alone gets as one. */
        if (signal < SIGRTMIN)
            signal_take(signal, 0);
        pid_t group = getpgid(program);
        if (group != getpgrp())
            kill(group == program ? -group : program, signal);
    } else if (is_for_parent || is_overtaken(signal)) {
        return;
    } else if (info->ssi_code == SI_QUEUE) {
        sigqueue(program, signal, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    } else {
        kill(program, signal);
    }
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

/* Returns whether it was one. */
static bool forget_stranger(struct supervisor *supervisor, pid_t pid)
{
    for (size_t i = 0; i < supervisor->strangers.count; i++) {
        if (supervisor->strangers.items[i] == pid) {
            VEC_SWAP_REMOVE(supervisor->strangers, i);
            return true;
        }
    }
    return false;
}

/* A child stays in /proc until it is reaped, so a line of descendants cannot slip through. */
static bool has_only_strangers(const struct supervisor *supervisor)
{
    if (!supervisor->strangers.count || !supervisor->has_ended)
        return false;
    number_list children = procfs_children(getpid());
    bool has_no_others = children.count <= supervisor->strangers.count;
    VEC_FREE(children);
    return has_no_others;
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
            /* A plain SIGSTOP is somebody's way to look at the program: go on serving. */
            if (is_program && (supervisor->was_told_to_stop || is_stop_signal(WSTOPSIG(status))))
                stop_with_program(supervisor, WSTOPSIG(status));
        } else if (pid == supervisor->witness.pid) {
            supervisor->witness.pid = 0;
        } else if (!forget_stranger(supervisor, pid)) {
            supervisor->cpu_ns += timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
            if (is_program) {
                supervisor->has_ended = true;
                supervisor->wait_status = status;
                uint64_t max_rss = (uint64_t)usage.ru_maxrss * 1024;
                supervisor->program_max_rss = max_rss > supervisor->forked_rss ? max_rss : 0;
                witness_stop(&supervisor->witness);
            }
        }
    }
    return pid == 0 && !has_only_strangers(supervisor);
}

/* The shell has seen its job go on, and must see it stop again, unless the user resumed it. */
static void answer_while_stopped(struct supervisor *supervisor, struct control *control)
{
    if (control)
        control_answer_waiting(control);
    if (!is_overtaken(SIGTSTP) && (supervisor->has_ended || procfs_is_stopped(supervisor->program)))
        stop_with_program(supervisor, SIGSTOP);
}

/* Returns false if one of them ends the wait for descendants. */
static bool handle_signals(struct supervisor *supervisor, struct control *control)
{
    struct signalfd_siginfo info;
    while (read(supervisor->signals, &info, sizeof info) == sizeof info) {
        int signal = (int)info.ssi_signo;
        if (signal == SIGCHLD)
            continue;
        if (control_is_wake(&info)) {
            answer_while_stopped(supervisor, control);
            continue;
        }
        if (supervisor->has_ended && is_ending_signal(signal))
            return false;
        supervisor->was_told_to_end |= is_ending_signal(signal);
        supervisor->was_told_to_stop = is_stop_signal(signal);
        if (!supervisor->has_ended)
            pass_on(supervisor, &info);
        else if (signal == SIGTSTP)
            stop_with_program(supervisor, signal);
    }
    return true;
}

bool supervisor_run(struct supervisor *supervisor, struct channel *channel, struct control *control,
                    pid_t program, bool follows_children, uint64_t deadline_ns,
                    void (*on_waiting)(void))
{
    supervisor->program = program;
    uint64_t rss;
    procfs_rss(getpid(), &rss, &supervisor->forked_rss);
    uint64_t grace_end = 0;
    bool is_waiting = false;
    for (;;) {
        struct pollfd events[] = {{channel->listener, POLLIN, 0}, {supervisor->signals, POLLIN, 0}};
        if (deadline_ns && monotonic_ns() >= deadline_ns)
            return false;
        poll(events, 2, grace_end && !is_waiting ? 50 : milliseconds_until(deadline_ns));
        if (events[0].revents)
            channel_admit(channel, follows_children ? 0 : program);
        if (events[1].revents) {
            bool goes_on = handle_signals(supervisor, control), has_children = reap(supervisor);
            supervisor->left_descendants = follows_children && has_children;
            /* A container ends with its program, and its manager must learn of that. */
            if (supervisor->has_ended && (is_init() || !goes_on || !supervisor->left_descendants))
                return true;
        }
        if (supervisor->has_ended && !grace_end)
            grace_end = monotonic_ns() + GRACE_NS;
        if (grace_end && !is_waiting && monotonic_ns() >= grace_end) {
            if (supervisor->was_told_to_end && WIFSIGNALED(supervisor->wait_status))
                return true; /* whoever ended the program wants the command to end */
            is_waiting = true;
            on_waiting();
        }
    }
}

void supervisor_close(struct supervisor *supervisor)
{
    witness_stop(&supervisor->witness);
    VEC_FREE(supervisor->strangers);
    if (supervisor->signals >= 0)
        close(supervisor->signals);
}
