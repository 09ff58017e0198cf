/* The process that starts one run, times it and clears up after it. It has a session of its own, so
 * the terminal's signals do not disturb the clock, and every child that it has is the run's. */
#include "compare/run.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "os/time.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_MS = 250, STATUS_CANNOT_RUN = 126, STATUS_NO_PROGRAM = 127 };

/* It stops where the clock is to start: after the fork, and after a shell's own start. */
static _Noreturn void become_command(const struct launch *launch, const sigset_t *mask,
                                     const struct run *run)
{
    setpgid(0, 0);
    int input = launch->input >= 0 ? launch->input : open("/dev/null", O_RDONLY | O_CLOEXEC);
    lseek(input, 0, SEEK_SET);
    dup2(input, STDIN_FILENO);
    dup2(run->output, STDOUT_FILENO);
    dup2(run->errors, STDERR_FILENO);
    for (char *const *setting = launch->settings; setting && *setting; setting++)
        putenv(*setting);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (launch->script) {
        execl(RUN_SHELL, "sh", "-c", xasprintf("kill -STOP $$; %s", launch->script), NULL);
    } else {
        raise(SIGSTOP);
        execvp(launch->argv[0], launch->argv);
    }
    int status = errno == ENOENT ? STATUS_NO_PROGRAM : STATUS_CANNOT_RUN;
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", launch->script ? RUN_SHELL : launch->argv[0]);
    _exit(status);
}

static double microseconds(struct timeval time)
{
    return (double)time.tv_sec * 1e6 + (double)time.tv_usec;
}

static void add_counts(struct run_usage *sum, const struct rusage *counts, double factor)
{
    struct run_usage usage = {
        .user_us = microseconds(counts->ru_utime),
        .kernel_us = microseconds(counts->ru_stime),
        .faults = (double)(counts->ru_minflt + counts->ru_majflt),
        .major_faults = (double)counts->ru_majflt,
        .voluntary_switches = (double)counts->ru_nvcsw,
        .involuntary_switches = (double)counts->ru_nivcsw,
    };
    run_usage_add(sum, &usage, factor);
    sum->max_rss_bytes = fmax(sum->max_rss_bytes, 1024 * (double)counts->ru_maxrss);
}

/* SIGCHLD, SIGTERM, or -1. Without a timeout it waits for ever. */
static int await_signal(const struct timespec *timeout)
{
    sigset_t set = SIGNAL_SET(SIGCHLD, SIGTERM);
    return sigtimedwait(&set, NULL, timeout);
}

/* Orphans that end before the command count as part of it. False if told to give up. */
static bool await_command(pid_t command, struct run *run)
{
    do {
        struct rusage counts;
        for (pid_t pid; (pid = wait4(-1, &run->wait_status, WNOHANG, &counts)) > 0;) {
            add_counts(&run->usage, &counts, 1);
            if (pid == command)
                return true;
        }
    } while (await_signal(NULL) != SIGTERM);
    return false;
}

static bool has_children(void)
{
    pid_t pid;
    do
        pid = waitpid(-1, NULL, WNOHANG);
    while (pid > 0);
    return pid == 0;
}

/* Whether any are left after a moment. */
static bool await_children(void)
{
    uint64_t deadline = monotonic_ns() + GRACE_MS * 1000000ull;
    while (has_children() && monotonic_ns() < deadline)
        await_signal(&(struct timespec){.tv_nsec = milliseconds_until(deadline) * 1000000L});
    return has_children();
}

/* The children of one that dies come to the reaper in their turn. False if none could be told. */
static bool signal_children(int number)
{
    number_list children = procfs_children(getpid());
    bool any = false;
    VEC_EACH (child, children)
        any |= kill(*child, number) == 0;
    VEC_FREE(children);
    return any;
}

static void clear_up(struct run *run)
{
    run->was_outlived = has_children();
    run->had_leftovers = await_children();
    if (signal_children(SIGTERM))
        await_children();
    while (signal_children(SIGKILL))
        wait(NULL);
}

bool reaper_run(pid_t parent, const struct launch *launch, const sigset_t *mask, struct run *run)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t command = getppid() == parent ? fork() : -1;
    if (command == 0)
        become_command(launch, mask, run);

    struct rusage before;
    if (command < 0 || wait4(command, &run->wait_status, WUNTRACED, &before) < 0)
        return false;
    if (!WIFSTOPPED(run->wait_status)) /* the shell could not parse the script */
        return true;
    add_counts(&run->usage, &before, -1);
    uint64_t start = monotonic_ns();
    kill(command, SIGCONT);
    if (await_command(command, run))
        run->usage.elapsed_us = (double)(monotonic_ns() - start) / 1000;
    else
        kill(-command, SIGTERM);
    clear_up(run);
    return true;
}
