/* Addresses in one ELF file → functions, inlined frames, files and lines.
 * One thread at a time may use a symbol file. */
#pragma once

#include "base/error.h"
#include "symbol/names/frame.h"

#include <stddef.h>

struct symbol_file;

/* Opens the file and checks that it is the build meant, unless `build_id` (lower-case hex) is "".
 * Quick: indexes are built by the first look-up. The file may be deleted afterwards, and no
 * descriptor stays open. If it is already gone or is another build, a separate debug file with
 * this build id will do. Returns NULL if there is neither. */
struct symbol_file *symbol_file_open(const char *path, const char *build_id, struct error *error);

/* The same, but no server is asked for its debug file. */
struct symbol_file *symbol_file_open_locally(const char *path, const char *build_id,
                                             struct error *error);

/* Looks up an address of the file's own ELF address space, exactly as given: subtract one from a
 * return address first. Returns the number of frames, innermost first, or 0 for an address outside
 * every function. The frames and their texts last until the next call on this file. */
size_t symbol_file_resolve(struct symbol_file *file, uint64_t address,
                           const struct symbol_frame **frames);

/* The same by the symbol table alone, unless debug information has been read already. */
size_t symbol_file_resolve_quickly(struct symbol_file *file, uint64_t address,
                                   const struct symbol_frame **frames);

/* Of the function's symbol. False, and they stay as they are, if none has the address. */
bool symbol_file_find_bounds(struct symbol_file *file, uint64_t address, uint64_t *start,
                             uint64_t *end);

/* What its __lsan_default_suppressions returns, for the caller to free; NULL if it has none. If
 * that takes running the function to find out, the result is a copy of `unknown`. */
char *symbol_file_suppressions(const struct symbol_file *file, const char *unknown);

/* Whether it is libc or the loader, whose debug information takes longer to unpack than many a
 * program does to run. */
bool symbol_file_is_glibc(const struct symbol_file *file);

/* Whether debug information was found. Meaningful after the first look-up. */
bool symbol_file_has_lines(const struct symbol_file *file);

/* Whether look-ups have missed a .dwo, .dwp or dwz file, and so may have lacked inlined calls. */
bool symbol_file_lacks_parts(const struct symbol_file *file);

/* The path of the file that the names come from. Meaningful after the first look-up. */
const char *symbol_file_origin(const struct symbol_file *file);

/* Takes less memory until the next look-ups. */
void symbol_file_release_pages(const struct symbol_file *file);

void symbol_file_close(struct symbol_file *file);
