/* A scan of stripped code knows a global only by its address: "+0x4040" under "[data of app]". */
#pragma once

#include "profile/profile.h"

/* Names those of a module, from the file at `path`. Returns how many. */
size_t globals_name(struct profile *profile, uint32_t module, const char *path);
