/* Asks debug information what the compiler has done to an allocator's functions. */
#pragma once

#include "patch/allocators/own_code.h"
#include "patch/allocators/symbols.h"

enum alteration {
    ALTERATION_INLINED = 1,   /* into code that is not the allocator's */
    ALTERATION_ARGUMENTS = 2, /* it no longer takes those that its source has */
};

/* Sets bits of enum alteration for each of the functions. Where there is no debug information, or
 * too much to read while the program waits, it sets none. */
void debug_check(struct elf_image *image, const struct own_code *own,
                 const struct found_function *functions, size_t count, uint8_t *alterations);
