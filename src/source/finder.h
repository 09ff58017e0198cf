/* Finds the source files that a profile names, and tells whether they are those that were built. */
#pragma once

#include "profile/profile.h"
#include "source/text.h"

enum source_state {
    SOURCE_CURRENT,    /* not changed since the build */
    SOURCE_UNVERIFIED, /* the build's date is not known, and nothing speaks against the file */
    SOURCE_CHANGED,    /* newer than the build or the recording, so lines may have moved */
    SOURCE_MISSING,    /* not found or not readable; it has no lines */
};

struct source_file {
    char *path; /* where it was found; NULL if it is missing */
    enum source_state state;
    char *remark; /* sentences for the user; NULL if it is current */
    struct source_text text;
};

/* Start with the first three members set. */
struct source_finder {
    const struct profile *profile;
    const char *const *folders; /* where trees have moved to */
    size_t folder_count;

    struct string_table keys;
    struct map files, builds; /* by key */
};

/* `path` and `module` are as the profile has them. The recorded path is used if that file has not
 * changed; then comes the longest end of the path that names a file in one of the folders. The
 * result lasts as long as the finder, and each file is read once. */
const struct source_file *source_find(struct source_finder *finder, const char *path,
                                      const char *module);
void source_finder_free(struct source_finder *finder);

/* Whether `path` can be one of a finder's folders. */
bool source_check_folder(const char *path, struct error *error);
