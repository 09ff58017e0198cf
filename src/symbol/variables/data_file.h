/* What one ELF file says about data: its variables, the locals of its functions, and the class of a
 * vtable. Where it has no DWARF, symbols do what they can. Call everything under the file guard. */
#pragma once

#include "symbol/variables/variable.h"

struct data_file;

/* NULL if it cannot be read or is another build, unless `build_id` is "". Quick. `module` is the
 * name for people. The file must outlast the use of the store's types. */
struct data_file *data_file_open(struct type_store *store, const char *path, const char *build_id,
                                 const char *module);

/* Finds and reads its debug information now, and not when it is first needed. */
void data_file_prepare(struct data_file *file);

/* The end of its segments in its own address space, and the size of its thread-local storage. */
uint64_t data_file_end(const struct data_file *file);
uint64_t data_file_tls_size(const struct data_file *file);

/* The global at an address in the process, or the thread-local one if `state` has a TLS block.
 * If there is none, the variable has no pieces. */
bool data_file_variable(struct data_file *file, const struct machine_state *state, uint64_t address,
                        struct variable *variable);

/* Appends the locals with pointers of the frame that `state` describes, those of inlined functions
 * too, outer ones first. Returns the function's name, or NULL. */
const char *data_file_locals(struct data_file *file, const struct machine_state *state,
                             variable_list *locals);

/* The class of a C++ object whose first word is `vtable`, or NULL. It may have a name only. */
struct type *data_file_class(struct data_file *file, const struct machine_state *state,
                             uint64_t vtable);

/* The type behind a Rust trait object, or NULL. */
struct type *data_file_implementer(struct data_file *file, const struct machine_state *state,
                                   uint64_t vtable);

/* From the file, at an address of its own. Returns how many bytes it has there. */
size_t data_file_read_constant(const struct data_file *file, uint64_t address, void *bytes,
                               size_t size);

/* Where an exported variable is in the file's own address space, or 0. */
uint64_t data_file_exported(const struct data_file *file, const char *name);

/* Whether what was read may have come from other contents. */
bool data_file_changed(const struct data_file *file);

void data_file_close(struct data_file *file);
