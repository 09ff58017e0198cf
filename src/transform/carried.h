/* Carries what one snapshot knows over to a later one of the same recording. */
#pragma once

#include "profile/profile.h"

/* Replaces the peaks and their times; with `only_higher`, each only by a higher one. */
void carry_peaks(struct profile *later, const struct profile *earlier, bool only_higher);

/* Adds the columns of growth_keep. */
void carry_growth(struct profile *later, const struct profile *earlier);
