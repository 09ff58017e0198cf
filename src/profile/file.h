/* The .cairn file, which cairn.proto specifies. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define PROFILE_FORMAT_VERSION 1
#define PROFILE_MAX_CONTENT_BYTES ((size_t)1 << 30) /* before compression */

/* How much of a file is read. */
enum profile_extent {
    PROFILE_WHOLE,
    /* Much quicker: no histograms, and only the histories of "live" and "bytes", for the summary's
       chart and its phases. */
    PROFILE_TOTALS,
};

/* Writes all of it or nothing, as base/output_file.h describes. */
bool profile_write(const struct profile *profile, const char *path, struct error *error);

/* On success the profile is valid and the caller frees it; on failure there is nothing to free. */
bool profile_read(struct profile *profile, const char *path, struct error *error);

/* The same for a file's content. The error names no file. */
bool profile_read_bytes(struct profile *profile, const void *bytes, size_t size,
                        enum profile_extent extent, struct error *error);
