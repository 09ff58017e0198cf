/* The files that stand for a run's stdin, stdout and stderr. Each is a descriptor, or -1. */
#pragma once

#include "base/error.h"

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
