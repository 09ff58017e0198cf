/* Output that is complete or absent. A file is written under a temporary name beside its target and
 * then renamed, so a failure leaves an older file as it was. Symbolic links are followed. Devices,
 * FIFOs and open descriptors (/dev/stdout) are written directly and never replaced. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

struct output_file {
    FILE *stream; /* write errors need no checking: output_file_commit reports them */
    const char *path;
    char *target, *temporary; /* NULL when writing directly */
    struct sigaction file_size_action;
};

/* Ends the advice to choose another file. A program without that option sets it to "". */
extern const char *output_file_option;

/* Whether `path` could be written now. It changes nothing and does not open a FIFO. */
bool output_file_check(const char *path, struct error *error);

/* False for what is written directly. */
bool output_file_is_ordinary(const char *path);

/* As output_file_check, for a new file in `folder` whose name is not known yet. */
bool output_file_check_folder(const char *folder, struct error *error);

/* `path` must last until the commit; NULL is the standard output. SIGXFSZ is ignored until then, so
 * start no program between. */
bool output_file_open(struct output_file *file, const char *path, struct error *error);

/* Closes the file, and puts it in place unless a write failed. */
bool output_file_commit(struct output_file *file, struct error *error);

/* The same for an ordinary file that is made from the one which it replaces. It keeps the owner if
 * it may, and survives a crash of the machine. It fails if the old file differs from `before`. */
bool output_file_replace(struct output_file *file, const struct stat *before, struct error *error);

/* Flushes a stream, and fails if any write to it did. */
bool output_flush(FILE *stream, const char *name, struct error *error);
bool output_flush_stdout(struct error *error);
