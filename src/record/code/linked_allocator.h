/* Recognises the code of well-known allocators in an ELF file, under any prefix and in stripped
 * files too. That a file contains one says little: CPython has mimalloc, and seldom uses it. So the
 * question is whether certain calls were made by it. */
#pragma once

#include "symbol/elf/elf_image.h"

/* `calls` are the innermost addresses of a stack that asked the kernel for memory, from the leaf
 * on, in the file's address space. Gives a lasting name, such as "jemalloc", or NULL. The image
 * must have been opened with ELF_MAP. Call it under the file guard. */
const char *linked_allocator_find(const struct elf_image *image, const uint64_t *calls,
                                  size_t count);
