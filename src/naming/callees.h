/* A function of libc that ends in a jump leaves no frame, and without libc's symbols the frame that
 * takes its place has no name. The caller's instruction still says which function it was. */
#pragma once

#include "profile/profile.h"

/* Sets the callees of such calls, where they led to blocks that are live or leaked. The profile
 * must be complete. Reads the callers' files. */
void callees_add(struct profile *profile);

/* For a profile whose frames in libc may have got names since. */
void callees_drop_needless(struct profile *profile);
