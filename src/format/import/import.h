/* Opens a profile of any format, which its content tells. docs/formats.md describes them. */
#pragma once

#include "base/error.h"
#include "profile/file.h"

struct import_options {
    const char *binary;         /* the program, for files that hold only addresses; or NULL */
    enum profile_extent extent; /* of a .cairn file */
};

/* `path` may be a pipe, and the content may be compressed. On success the profile is valid and
 * the caller frees it; on failure there is nothing to free. */
bool profile_load(struct profile *profile, const char *path, const struct import_options *options,
                  struct error *error);

/* The drop-in for gperftools writes each profile twice, as NAME and NAME.cairn, and `NAME*` matches
 * both. This takes one of each such pair out of a list: the .cairn, unless `keeps_cairn`. It
 * returns how many paths are left. */
size_t profile_paths_drop_twins(const char **paths, size_t count, bool keeps_cairn,
                                struct notes *notes);

/* As profile_load, for a foreign profile in memory, which is not compressed. */
bool profile_import(struct profile *profile, const void *content, size_t size,
                    const struct import_options *options, struct error *error);
