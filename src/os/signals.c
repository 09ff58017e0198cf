#include "os/signals.h"

#include "wire/call_probe.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int signals_open(void)
{
    sigset_t all;
    sigfillset(&all);
    return signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signal_read(int signals, struct signalfd_siginfo *info)
{
    while (read(signals, info, sizeof *info) == sizeof *info)
        if (info->ssi_signo != SIGCHLD || info->ssi_code <= 0)
            return true;
    return false;
}

void signal_send_as_received(pid_t receiver, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    if (info->ssi_code == SI_QUEUE)
        sigqueue(receiver, signal, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else
        kill(receiver, signal);
}

/* libc refuses to change the two signals that it keeps for itself, yet a program can die of them.
 */
void signal_raise_by_default(int signal)
{
    const uint64_t default_action[4] = {0}, mask = (uint64_t)1 << (signal - 1);
    syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof mask);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
    syscall(SYS_tgkill, getpid(), gettid(), signal);
}

void signal_die_of(int signal)
{
    process_control(PR_SET_DUMPABLE,
                    0); /* a limit of 0 would not stop a core that goes to a pipe */
    signal_raise_by_default(signal);
}

void signal_stop_with(int signal)
{
    sigset_t set = SIGNAL_SET(signal);
    struct sigaction before;
    bool has_action = sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, &before) == 0;
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    if (has_action)
        sigaction(signal, &before, NULL);
}

bool signal_is_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}
