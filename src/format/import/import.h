/* Opens a profile of any format, which its content tells. docs/import.md describes them. */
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

/* The same for a foreign profile in memory, which is not compressed. */
bool profile_import(struct profile *profile, const void *content, size_t size,
                    const struct import_options *options, struct error *error);
