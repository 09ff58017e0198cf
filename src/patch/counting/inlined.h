/* Asks debug information which of the functions that match have been inlined somewhere. */
#pragma once

#include "base/string_table.h"
#include "patch/counting/patterns.h"
#include "symbol/elf/elf_image.h"

/* Adds their names. False if the image has no debug information, or more than is worth the wait.
 * Call it under the file guard. */
bool inlined_find(struct elf_image *image, const count_patterns *patterns,
                  struct string_table *names);
