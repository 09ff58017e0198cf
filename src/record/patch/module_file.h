/* The files of a process's modules, for those who plan patches. */
#pragma once

#include "symbol/elf/elf_image.h"
#include "wire/event.h"

/* NULL if that build cannot be found. `pid` is the process's, or 0. Use it under the file guard. */
struct elf_image *module_file_open(const struct wire_module *module, const char *build_id,
                                   uint32_t pid);

/* Calls `visit` with each module of a running process. Only its start and `is_program` are set, and
 * its path is the kernel's. */
void module_files_visit(uint32_t pid,
                        void (*visit)(void *context, const struct wire_module *module,
                                      const char *build_id, uint32_t pid),
                        void *context);
