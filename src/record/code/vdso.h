/* The kernel's code in user space, which is the same in every 64-bit process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VDSO_PATH "[vdso]"

/* Whether a module's path is the kernel's or the loader's name for it. */
bool vdso_has_path(const char *path);

/* The exported function, such as "clock_gettime", that holds an address of the image or only jumps
 * to the code there. VDSO_PATH for the rest, which has no symbols. */
const char *vdso_function(uint64_t address);

/* Whether RULE_SIGNAL_RETURN applies at an address of the image. */
bool vdso_is_signal_return(uint64_t return_address);
