/* The check that ends every load. Queries rely on all that it checks, and check nothing again. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define PROFILE_MAX_HISTOGRAM_LIMITS 1024

bool profile_validate(const struct profile *profile, struct error *error);

/* Whether any sum of some of these amounts fits in int64_t. */
bool profile_changes_fit(const int64_t *changes, size_t count);
