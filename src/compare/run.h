/* Runs one command to its end, and leaves none of its processes behind. */
#pragma once

#include "base/error.h"
#include "query/compare/run_usage.h"
#include <signal.h>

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

/* Call in a new child of `parent`, with the run's files open. SIGTERM or the parent's death ends
 * the run early. The command gets `mask`. False if it could not be started. */
bool reaper_run(pid_t parent, const struct launch *launch, const sigset_t *mask, struct run *run);

/* The files that stand for a run's stdin, stdout and stderr. Each is a descriptor, or -1. */

/* An empty file without a name, in $TMPDIR. */
bool stream_create(int *file, struct error *error);

/* A file that every run can read again: a pipe, or "-" for stdin, is copied first. */
bool stream_open_input(const char *path, int *file, struct error *error);

void stream_close(int *file);

/* The start of a line as each of two files has it. NULL stands for a file that has ended. */
struct mismatch {
    unsigned long line;
    char *expected, *found;
};

/* Whether they differ. If so, and `mismatch` is set, it gets the first place; free its texts. */
bool streams_differ(int expected, int found, struct mismatch *mismatch);

/* The last few lines, without the final newline. The caller frees them. */
char *stream_last_lines(int file);
