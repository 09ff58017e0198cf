/* Runs a command in a process group of its own, as a shell does, and prints each signal that it
 * gets and each change of its child. With --die NUMBER it dies of that signal instead. */
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void die_of(int number)
{
    const unsigned long default_action[4] = {0};
    prctl(PR_SET_DUMPABLE, 0);
    syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(long));
    kill(getpid(), number);
}

static void print_signals(const sigset_t *set, pid_t child)
{
    siginfo_t info;
    while (sigtimedwait(set, &info, &(struct timespec){0}) > 0)
        if (info.si_signo != SIGCHLD)
            printf("signal %d from %s, value %d\n", info.si_signo,
                   info.si_pid == child ? "the child" : "another",
                   info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--die") == 0)
        die_of(atoi(argv[2]));
    setlinebuf(stdout);
    sigset_t all, inherited;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited);
    pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        _exit(execvp(argv[1], argv + 1));
    }
    struct pollfd pending = {signalfd(-1, &all, 0), POLLIN, 0};
    for (;;) {
        int status;
        print_signals(&all, child);
        if (waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == 0) {
            poll(&pending, 1, -1);
        } else if (WIFSTOPPED(status)) {
            printf("stopped by %d\n", WSTOPSIG(status));
        } else if (WIFCONTINUED(status)) {
            puts("continued");
        } else {
            print_signals(&all, child);
            if (WIFSIGNALED(status))
                printf("killed by %d, core %d\n", WTERMSIG(status), WCOREDUMP(status) != 0);
            else
                printf("exited with %d\n", WEXITSTATUS(status));
            return 0;
        }
    }
}
