/* The files of a recording's intervals, of which only the newest are kept. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <sys/stat.h>

struct rotated_file {
    char *path;
    struct stat status; /* as it was written */
};

struct rotation {
    char *stem;                     /* the files are STEM.TIME.cairn */
    size_t keep;                    /* 0: all */
    VEC(struct rotated_file) files; /* the oldest first; none if all are kept */
    size_t written;
};

/* `path` is that of the whole recording's profile. */
struct rotation rotation_begin(const char *path, size_t keep);

/* Replaces no file, and deletes none but its own. */
bool rotation_write(struct rotation *rotation, const struct profile *interval, struct error *error);

void rotation_free(struct rotation *rotation);
