/* The .cairn file, which cairn.proto specifies. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <sys/stat.h>

#define PROFILE_FORMAT_VERSION 1
#define PROFILE_MAX_CONTENT_BYTES ((size_t)1 << 30) /* before compression */
#define PROFILE_MAX_HISTOGRAM_LIMITS 1024

/* How much of a file is read. */
enum profile_extent {
    PROFILE_WHOLE,
    /* Much quicker: no histograms, and only the histories of "live" and "bytes", for the summary's
       chart and its phases. */
    PROFILE_TOTALS,
};

bool profile_extent_has_history(enum profile_extent extent, const char *column);

/* Writes all of it or nothing, as os/output_file.h describes. */
bool profile_write(const struct profile *profile, const char *path, struct error *error);

/* The same over the file that it was read from, which may be the only copy. The new content is
 * read back, and is on the disk before it takes the old one's place. Fails if the file is no longer
 * as `before` describes it. */
bool profile_replace(const struct profile *profile, const char *path, const struct stat *before,
                     struct error *error);

/* Whether it is a regular file that begins as a profile does. */
bool profile_is_plain_file(const char *path);

/* On success the profile is valid and the caller frees it; on failure there is nothing to free. */
bool profile_read(struct profile *profile, const char *path, struct error *error);

/* The same for a file's content. The error names no file. */
bool profile_read_bytes(struct profile *profile, const void *bytes, size_t size,
                        enum profile_extent extent, struct error *error);

/* A profile as the protobuf message of cairn.proto. It refers to the profile. */
struct profile_message *profile_message_new(const struct profile *profile, size_t *size);

/* Hands over the message's bytes, piece by piece, and frees it. `take` may be NULL. */
void profile_message_finish(struct profile_message *message,
                            void (*take)(void *context, const uint8_t *bytes, size_t size),
                            void *context);

/* The same in one piece, which the caller frees. */
uint8_t *profile_encode(const struct profile *profile, size_t *size);

/* Fills a profile fresh from profile_init. The result is not yet validated. */
bool profile_decode(struct profile *profile, const uint8_t *bytes, size_t size,
                    enum profile_extent extent, struct error *error);

/* The check that ends every load. Queries rely on all that it checks, and check nothing again. */
bool profile_validate(const struct profile *profile, struct error *error);

/* Whether any sum of some of these amounts fits in int64_t. */
bool profile_changes_fit(const int64_t *changes, size_t count);

#define PROFILE_SUFFIX ".cairn"

/* Without a final PROFILE_SUFFIX. The caller frees the result, and that of the next. */
char *profile_path_stem(const char *path);

/* NAME.PID.LABELN.cairn with the lowest N that is not in the current folder. Without a label, the
 * first is NAME.PID.cairn. One process may be recorded twice, and pids repeat in containers. */
char *profile_path_unused(const char *name, unsigned pid, const char *label);
