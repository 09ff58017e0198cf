/* What a function that only returns a constant string would return, found without running it. */
#pragma once

#include "symbol/elf/elf_image.h"

/* Whether the image defines a function of that name. */
bool constant_text_has_function(const struct elf_image *image, const char *name);

/* NULL if there is no such function, or if it does anything else. The image must have been opened
 * with ELF_MAP, and the text lasts as long as it does. */
const char *constant_text_of(const struct elf_image *image, const char *name);
