#include "compare/run.h"

#include "base/memory.h"
#include "os/signals.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t awaited, inherited_mask;
static int interruption;

void runs_begin(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    awaited = SIGNAL_SET(SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&awaited, endings[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &inherited_mask);
}

static bool is_interrupted(void)
{
    for (int number; (number = sigtimedwait(&awaited, NULL, &(struct timespec){0})) > 0;)
        interruption = number == SIGCHLD ? interruption : number;
    return interruption;
}

int runs_end(void)
{
    is_interrupted();
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    return interruption;
}

static bool await_reaper(pid_t reaper, struct error *error)
{
    int status;
    while (waitpid(reaper, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&awaited, NULL);
        if (number > 0 && number != SIGCHLD) {
            interruption = number;
            kill(reaper, SIGTERM);
        }
    }
    if (interruption)
        return FAIL(error, "interrupted");
    return status == 0 ||
           FAIL(error, "cannot start a process, or the one that timed it was killed");
}

static bool run_under_reaper(const struct launch *launch, struct run *run, struct error *error)
{
    struct run *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check_allocation(shared == MAP_FAILED ? NULL : shared);
    *shared = *run;
    pid_t parent = getpid(), reaper = fork();
    if (reaper == 0)
        _exit(!reaper_run(parent, launch, &inherited_mask, shared));
    bool succeeded =
        reaper > 0 ? await_reaper(reaper, error) : FAIL(error, "cannot start a process: %m");
    *run = *shared;
    munmap(shared, sizeof *shared);
    return succeeded;
}

bool run_command(const struct launch *launch, struct run *run, struct error *error)
{
    if (is_interrupted())
        return FAIL(error, "interrupted");
    *run = (struct run){.output = -1, .errors = -1};
    if (stream_create(&run->output, error) && stream_create(&run->errors, error) &&
        run_under_reaper(launch, run, error))
        return true;
    run_close(run);
    return false;
}

void run_close(struct run *run)
{
    stream_close(&run->output);
    stream_close(&run->errors);
}

char *run_describe_failure(const struct run *run)
{
    int status = run->wait_status;
    if (!status)
        return NULL;
    char *ending = WIFSIGNALED(status) ? xasprintf("was killed by signal %d (%s)", WTERMSIG(status),
                                                   strsignal(WTERMSIG(status)))
                                       : xasprintf("exited with status %d", WEXITSTATUS(status));
    char *said = stream_last_lines(run->errors);
    char *text = xasprintf("%s%s%s", ending, *said ? ":\n" : ".", said);
    free(said);
    free(ending);
    return text;
}
