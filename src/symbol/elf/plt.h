/* The stubs through which a file calls other files. Linkers give them no symbols. */
#pragma once

#include "symbol/elf/elf_image.h"

/* What a stub calls. At most one is set, and neither for the code that binds stubs lazily. */
struct plt_target {
    const char *symbol; /* lasts as long as the image */
    uint64_t resolver;  /* the address of one of the file's own indirect functions */
};

/* False if the address is in no section of stubs. */
bool plt_find(const struct elf_image *image, uint64_t address, struct plt_target *target);

/* The function of another file that the call which ends at `last_byte` reaches, perhaps by way of a
 * short function that only jumps there, as atexit does. NULL if there is none. The image must have
 * been opened with ELF_MAP. */
const char *plt_find_callee(const struct elf_image *image, uint64_t last_byte);
