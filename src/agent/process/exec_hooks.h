/* What the hooks on ways to start a program share, and those that the agent does not export. */
#pragma once

#include "agent/loader/next.h"
#include "agent/loader/redirect.h"

#include <fcntl.h>
#include <stdarg.h>

/* The libc that the program has called. */
struct launching_libc {
    const struct next_functions *functions;
    char **environment;
};

static inline struct launching_libc first_libc(void)
{
    return (struct launching_libc){&next, environ};
}

enum launcher {
    BY_EXECVE,
    BY_EXECVPE,
    BY_EXECVEAT,
    BY_FEXECVE,
    BY_SYS_EXECVE,
    BY_SYS_EXECVEAT,
    BY_SPAWN, /* from here on, the program runs in a new process */
    BY_SPAWNP,
    BY_PIDFD_SPAWN,
    BY_PIDFD_SPAWNP,
};

struct launch {
    struct launching_libc libc;
    enum launcher launcher;
    int folder, flags;
    const char *path;
    char *const *arguments;
    char *const *environment;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    int child; /* its pid, or a pidfd */
};

/* These return what libc's function does. */
int launch_run(struct launch *launch);
int exec_with(struct launching_libc own, enum launcher launcher, const char *path,
              char *const *arguments, char *const *environment);
int exec_listed(struct launching_libc own, enum launcher launcher, const char *path,
                const char *first, va_list rest, bool has_environment);

/* A hook like execl, or like posix_spawn. Its `head` ends with these parameters. */
#define LISTED const char *path, const char *first, ...
#define DEFINE_EXEC_LISTED(head, own, launcher, has_environment)                     \
    int head                                                                         \
    {                                                                                \
        va_list rest;                                                                \
        va_start(rest, first);                                                       \
        int result = exec_listed(own, launcher, path, first, rest, has_environment); \
        va_end(rest);                                                                \
        return result;                                                               \
    }

#define SPAWNING                                                             \
    int *child, const char *path, const posix_spawn_file_actions_t *actions, \
        const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]
#define DEFINE_SPAWN(head, own, launcher)                                           \
    int head                                                                        \
    {                                                                               \
        struct launch launch = {own,       launcher,    AT_FDCWD, 0,          path, \
                                arguments, environment, actions,  attributes, 0};   \
        int error = launch_run(&launch);                                            \
        if (!error && child)                                                        \
            *child = launch.child;                                                  \
        return error;                                                               \
    }

enum { PIDFD_SPAWN_HOOKS = 2 };

/* Fills in the rows for pidfd_spawn and pidfd_spawnp, which glibc has since 2.39. */
void exec_hooks_list(struct redirection rows[PIDFD_SPAWN_HOOKS]);

/* In place of libc's syscall, for SYS_execve and SYS_execveat. */
long exec_by_syscall(long number, long a, long b, long c, long d, long e);
