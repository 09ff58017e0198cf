/* Runs one command to its end, and leaves none of its processes behind. */
#pragma once

#include "base/error.h"
#include "compare/run_usage.h"

#define RUN_SHELL "/bin/sh"

/* One of `argv` and `script` is set. The start of a script's shell is not measured. */
struct launch {
    char *const *argv;
    const char *script;
    char *const *settings; /* "NAME=value", up to a NULL */
    int input;             /* a file, read from its start; or -1 */
};

struct run {
    struct run_usage usage;
    int wait_status;
    bool was_outlived, had_leftovers; /* by other processes; by ones that had to be killed */
    int output, errors;               /* nameless files that hold what it printed */
};

/* Between these two, a signal that would end this process ends the current run instead, and makes
 * every later one fail. The second returns that signal, or 0. */
void runs_begin(void);
int runs_end(void);

/* Fails only if the run could not be made or was interrupted. Otherwise, close it. */
bool run_command(const struct launch *launch, struct run *run, struct error *error);
void run_close(struct run *run);

/* NULL after status 0. Otherwise how it ended, with the last that it said; the caller frees it. */
char *run_describe_failure(const struct run *run);
