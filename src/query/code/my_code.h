/* Which frames are the user's own code. */
#pragma once

#include "profile/profile.h"

/* What the user has said, by string of the profile: a source file, a module or a function's name.
 * Either may be NULL. */
struct claims {
    const bool *mine; /* only these */
    const bool *not_mine;
};

/* By frame; NULL if there is none. `plumbing` is from find_plumbing, and `standard` from
 * find_standard_functions. The caller frees the result. */
bool *find_my_frames(const struct profile *profile, const uint32_t *plumbing, const bool *standard,
                     struct claims claims);

/* A quick guess: whether a place is other people's, in a program that has code of the user's. */
bool may_hide_my_code(const struct profile *profile, const char *function, const char *file,
                      const char *module);
