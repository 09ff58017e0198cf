#include "record/target/launch.h"

#include "base/memory.h"
#include "os/limits.h"
#include "wire/environment.h"
#include "wire/executable.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Beside the executable in a build, and beside its folder in an installation. */
char *launch_locate_agent(struct error *error)
{
    const char *chosen = getenv("CAIRN_AGENT");
    char *own = realpath(chosen ? chosen : "/proc/self/exe", NULL);
    if (!own)
        error_format(error, "cannot find %s: %m",
                     chosen ? chosen : "Cairn's own folder in /proc/self/exe");
    if (!own || chosen)
        return own;

    *strrchr(own, '/') = '\0';
    char *found = NULL;
    for (int up = 0; up <= 1 && !found; up++) {
        char *candidate = xasprintf("%s/%slib/cairn/" AGENT_FILE_NAME, own, up ? "../" : "");
        found = realpath(candidate, NULL);
        free(candidate);
    }
    if (!found)
        error_format(error,
                     "cannot find %s/lib/cairn/" AGENT_FILE_NAME
                     "; keep the lib folder with the cairn command",
                     own);
    free(own);
    return found;
}

char *launch_find_agent(struct error *error)
{
    char *path = launch_locate_agent(error);
    if (!path || !strpbrk(path, " :$"))
        return path;
    /* LD_PRELOAD cannot quote these, so go through a descriptor that stays open here. */
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        error_format(error, "cannot open %s: %m", path);
    free(path);
    return file < 0 ? NULL : xasprintf("/proc/%d/fd/%d", getpid(), file);
}

static void explain_failure(const char *name, int cause, int *status, struct error *error)
{
    char path[PATH_MAX];
    bool exists = executable_search(name, getenv("PATH"), path, sizeof path);
    *status = cause == ENOENT || cause == ENOTDIR ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
    if (cause == ENOENT && exists)
        error_format(error,
                     "cannot run %s: its interpreter or loader is missing; check its #! line, also "
                     "for a carriage return",
                     name);
    else if (cause == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0)
        error_format(error,
                     "cannot run %s: it is not on the PATH; for the one in this folder, write ./%s",
                     name, name);
    else if (cause == ENOENT)
        error_format(error, "cannot run %s: no such program; check the name%s", name,
                     strchr(name, '/') ? "" : " and the PATH");
    else
        error_format(error, "cannot run %s: %s%s", name, strerror(cause),
                     cause == EACCES ? "; it must be an executable file" : "");
}

bool launch_check(const char *name, int *status, struct error *error)
{
    char path[PATH_MAX];
    if (executable_search(name, getenv("PATH"), path, sizeof path))
        return true;
    explain_failure(name, strchr(name, '/') && access(name, F_OK) == 0 ? EACCES : ENOENT, status,
                    error);
    return false;
}

void launch_inspect(const char *name, const char *agent_path, struct wire_exec *program)
{
    bool exists = executable_search(name, getenv("PATH"), program->path, sizeof program->path);
    program->verdict = agent_path && exists
                           ? executable_inspect(AT_FDCWD, program->path, agent_path)
                           : EXEC_MISSING;
}

/* With this process's environment, and the agent if there is one and the program can take it.
 * Returns the error number. */
static int exec_program(char *const *command, const char *agent_path,
                        const struct wire_ticket *ticket, const struct wire_exec *program)
{
    char ticket_entry[TICKET_ENTRY_SIZE];
    ticket_format(ticket, ticket_entry);
    struct injection injection = {agent_path, ticket_entry};
    void *space = agent_path ? xmalloc(environment_rewrite_size(environ, &injection)) : NULL;
    bool injects = exec_tolerates_agent(program->verdict);
    limits_restore();
    execvpe(command[0], command,
            space ? environment_rewrite(environ, &injection, injects, space) : environ);
    int cause = errno;
    free(space);
    return cause;
}

/* A signal that went to the process group before the program was in it, such as an early Ctrl-C. */
static void raise_endings(const sigset_t *pending)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigismember(pending, endings[i]))
            raise(endings[i]);
}

bool launch_program(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                    const struct inherited_signals *signals, struct launch_gate gate,
                    struct wire_exec *started, int *status, struct error *error)
{
    launch_inspect(command[0], agent_path, started);
    int outcome[2], cause = 0;
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    sigset_t early;
    sigpending(&early);
    pid_t pid;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, outcome) < 0 || (pid = fork()) < 0)
        return FAIL(error, "cannot start a process: %m%s",
                    errno == EAGAIN ? "; raise `ulimit -u`" : "");
    if (pid == 0) {
        /* The recorder passes any other signal on, but it cannot catch this one. */
        if (death_signal == SIGKILL)
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        raise_endings(&early);
        close(outcome[0]);
        if (read(outcome[1], &cause, sizeof cause) <= 0)
            _exit(1);
        sigaction(SIGCHLD, &signals->on_child, NULL);
        sigprocmask(SIG_SETMASK, &signals->mask, NULL);
        cause = exec_program(command, agent_path, ticket, started);
        _exit(write(outcome[1], &cause, sizeof cause) < 0);
    }
    close(outcome[1]);
    if (!gate.may_open(gate.context, error)) {
        close(outcome[0]);
        waitpid(pid, NULL, 0);
        return false;
    }
    send(outcome[0], &cause, sizeof cause, MSG_NOSIGNAL);
    if (read(outcome[0], &cause, sizeof cause) > 0) {
        waitpid(pid, NULL, 0);
        explain_failure(command[0], cause, status, error);
    }
    close(outcome[0]);
    started->pid = (uint32_t)pid;
    return !cause;
}

void launch_here(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                 const struct wire_exec *program, int *status, struct error *error)
{
    explain_failure(command[0], exec_program(command, agent_path, ticket, program), status, error);
}
