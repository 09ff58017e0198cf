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

static bool fail_to_fork(int cause, struct error *error)
{
    return FAIL(error, "cannot start a process: %s%s", strerror(cause),
                cause == EAGAIN ? "; raise `ulimit -u`" : "");
}

struct program_start {
    char *const *command;
    const char *agent_path;
    const struct wire_ticket *ticket;
    const struct inherited_signals *signals;
    const struct wire_exec *program;
    int outcome; /* a socket: it sends its pid, gets leave to start, and sends any error number */
};

static _Noreturn void become_program(void *argument)
{
    const struct program_start *start = argument;
    int message = getpid();
    if (write(start->outcome, &message, sizeof message) < 0 ||
        read(start->outcome, &message, sizeof message) <= 0)
        _exit(1);
    sigaction(SIGCHLD, &start->signals->on_child, NULL);
    sigprocmask(SIG_SETMASK, &start->signals->mask, NULL);
    message = exec_program(start->command, start->agent_path, start->ticket, start->program);
    _exit(write(start->outcome, &message, sizeof message) < 0);
}

bool launch_program(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                    const struct inherited_signals *signals, struct launch_steps steps,
                    struct wire_exec *started, int *status, struct error *error)
{
    launch_inspect(command[0], agent_path, started);
    int outcome[2], cause = 0;
    pid_t child;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, outcome) < 0 ||
        (child = steps.fork(steps.context)) < 0)
        return fail_to_fork(errno, error);
    if (child == 0) {
        close(outcome[0]);
        struct program_start start = {command, agent_path, ticket, signals, started, outcome[1]};
        steps.run_parent(steps.context, become_program, &start);
    }
    close(outcome[1]);
    bool exists = read(outcome[0], &started->pid, sizeof started->pid) > 0;
    bool has_started = exists && steps.may_start(steps.context, error);
    if (has_started) {
        send(outcome[0], &cause, sizeof cause, MSG_NOSIGNAL);
        has_started = read(outcome[0], &cause, sizeof cause) <= 0;
    }
    close(outcome[0]);
    if (has_started)
        return true;
    int childs_status = 0;
    waitpid(child, &childs_status, 0);
    if (!exists)
        return fail_to_fork(WEXITSTATUS(childs_status) ? WEXITSTATUS(childs_status) : EINTR, error);
    if (cause)
        explain_failure(command[0], cause, status, error);
    return false;
}

void launch_here(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                 const struct wire_exec *program, int *status, struct error *error)
{
    explain_failure(command[0], exec_program(command, agent_path, ticket, program), status, error);
}
