/* The hooks on ways to start a program that the agent does not export. */
#pragma once

#include "agent/loader/redirect.h"

enum { PIDFD_SPAWN_HOOKS = 2 };

/* Fills in the rows for pidfd_spawn and pidfd_spawnp, which glibc has since 2.39. */
void exec_hooks_list(struct redirection rows[PIDFD_SPAWN_HOOKS]);

/* In place of libc's syscall, for SYS_execve and SYS_execveat. */
long exec_by_syscall(long number, long a, long b, long c, long d, long e);
