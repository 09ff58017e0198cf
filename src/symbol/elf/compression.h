/* The ways in which sections are compressed. */
#pragma once

#include "symbol/elf/elf_image.h"

/* `method` is a compression header's. False unless the result has exactly `size` bytes. */
bool section_decompress(uint32_t method, struct bytes input, void *output, size_t size);

/* The caller frees the data. Empty if the input is damaged or implausibly large. */
struct bytes xz_decompress(struct bytes input);
