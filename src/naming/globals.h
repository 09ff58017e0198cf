/* In stripped code, a recording knows a global only by its address. A holder is then "+0x4040"
 * under
 * "[data of app]", and a lock is "app+0x4040". */
#pragma once

#include "profile/profile.h"

/* Names those of a module, from the file at `path`. Returns how many. */
size_t globals_name(struct profile *profile, uint32_t module, const char *path);
