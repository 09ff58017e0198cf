/* For a profile that cannot be written where it belongs, as on a full disk. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Writes it to a new private file in a folder for temporary files, and adds to the error where that
 * is. Returns the path, which the caller frees, or NULL if no folder had room. */
char *rescue_profile(const struct profile *profile, struct error *error);
