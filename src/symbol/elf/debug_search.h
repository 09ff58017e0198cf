/* Finds separate debug files, and checks that they belong to the build. NULL means none. */
#pragma once

#include "symbol/elf/elf_image.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* The file that has a build's code: the one at `path`, or else one in the debug store. With a build
 * id of "", any at `path` will do. The error is about `path`. */
struct elf_image *debug_search_program(const char *path, const char *build_id,
                                       enum elf_access access, struct error *error);

/* The same from a server, opened with ELF_MAP. */
struct elf_image *debug_download_program(const char *build_id);

/* `stripped` is the file that was built, or NULL if only its build id is left. */
struct elf_image *debug_search(const char *build_id, const struct elf_image *stripped);

/* The same without asking a server. */
struct elf_image *debug_search_locally(const char *build_id, const struct elf_image *stripped);

/* The file into which dwz moved what `debug` shares with others. */
struct elf_image *debug_search_shared(const struct elf_image *debug);
