#include "record/program/launch.h"

#include "base/memory.h"
#include "wire/environment.h"
#include "wire/executable.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

/* Returns 0, or the error number of the exec. */
static int fork_and_exec(char *const *command, char *const *environment,
                         const struct inherited_signals *signals, pid_t *pid)
{
    int outcome[2], cause = 0;
    if (pipe2(outcome, O_CLOEXEC) < 0 || (*pid = fork()) < 0)
        return -1;
    if (*pid == 0) {
        sigaction(SIGCHLD, &signals->on_child, NULL);
        sigprocmask(SIG_SETMASK, &signals->mask, NULL);
        execvpe(command[0], command, environment);
        cause = errno;
        _exit(write(outcome[1], &cause, sizeof cause) < 0);
    }
    close(outcome[1]);
    if (read(outcome[0], &cause, sizeof cause) > 0)
        waitpid(*pid, NULL, 0);
    close(outcome[0]);
    return cause;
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
    if (agent_path)
        program->verdict =
            exists ? executable_inspect(AT_FDCWD, program->path, agent_path) : EXEC_MISSING;
}

/* This process's, with the agent if there is one and the program can take it. */
struct program_environment {
    char **entries;
    char ticket_entry[TICKET_ENTRY_SIZE];
    void *space; /* to free */
};

static void make_environment(struct program_environment *environment, const char *agent_path,
                             const struct wire_ticket *ticket, const struct wire_exec *program)
{
    *environment = (struct program_environment){.entries = environ};
    if (!agent_path)
        return;
    ticket_format(ticket, environment->ticket_entry);
    struct injection injection = {agent_path, environment->ticket_entry};
    environment->space = xmalloc(environment_rewrite_size(environ, &injection));
    environment->entries = environment_rewrite(
        environ, &injection, exec_tolerates_agent(program->verdict), environment->space);
}

bool launch_program(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                    const struct inherited_signals *signals, struct wire_exec *started, int *status,
                    struct error *error)
{
    launch_inspect(command[0], agent_path, started);
    struct program_environment environment;
    make_environment(&environment, agent_path, ticket, started);
    pid_t pid = 0;
    int cause = fork_and_exec(command, environment.entries, signals, &pid);
    if (cause < 0)
        error_format(error, "cannot start a process: %m");
    else if (cause)
        explain_failure(command[0], cause, status, error);
    free(environment.space);
    started->pid = (uint32_t)pid;
    return !cause;
}

void launch_here(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                 const struct wire_exec *program, int *status, struct error *error)
{
    struct program_environment environment;
    make_environment(&environment, agent_path, ticket, program);
    execvpe(command[0], command, environment.entries);
    explain_failure(command[0], errno, status, error);
    free(environment.space);
}
