#pragma once

#include "agent/process/exec_hooks.h"

/* As system and popen. */
int shell_run(struct launching_libc own, const char *command);
FILE *shell_open(struct launching_libc own, const char *command, const char *mode);
