#include "os/signals.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libc refuses to change the two signals that it keeps for itself, yet a program can die of them.
 */
void signal_die_of(int signal)
{
    const uint64_t default_action[4] = {0}, mask = (uint64_t)1 << (signal - 1);
    prctl(PR_SET_DUMPABLE, 0); /* a limit of 0 would not stop a core that goes to a pipe */
    syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof mask);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
    syscall(SYS_tgkill, getpid(), gettid(), signal);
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
