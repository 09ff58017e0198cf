/* Reads the modules that the loader has mapped. dlsym and dl_iterate_phdr would allocate, take the
 * loader's lock and change what dlerror says. */
#pragma once

#include "agent/common/agent.h"

#include <dlfcn.h>
#include <link.h>

/* A function that only the gperftools drop-in exports. Another agent forwards nothing to it. */
#define DROP_IN_MARK "cairn_gperftools_version"

/* _dl_find_object. False if no module holds the address. */
bool loaded_find(uintptr_t address, struct dl_find_object *found);

/* The program headers of a module, and how many there are; NULL if they cannot be found. */
const Elf64_Phdr *loaded_segments(const struct link_map *module, size_t *count);

/* From its first segment to the end of its last. */
struct range loaded_extent(const struct link_map *module);

/* PROT_* flags that the loader left on an address; 0 outside the module's segments. */
int loaded_protection(const struct link_map *module, uintptr_t address);

/* Copies the build id and returns its size; 0 if there is none or it is too long. */
size_t loaded_build_id(const struct link_map *module, uint8_t *id, size_t capacity);

/* An entry of the dynamic section as a number or as an address; 0 if it is absent. */
HIDDEN uintptr_t loaded_dynamic_value(const struct link_map *module, Elf64_Sxword tag);
HIDDEN void *loaded_dynamic_address(const struct link_map *module, Elf64_Sxword tag);

struct relocations {
    const Elf64_Rela *entries;
    size_t count;
};

/* Those of its data that may name a symbol, and those of its PLT. */
struct relocations loaded_data_relocations(const struct link_map *module);
struct relocations loaded_call_relocations(const struct link_map *module);

/* The default version of a function or variable that the module defines, or NULL. These use no
 * relocation of the agent's, and call no IFUNC resolver. */
Elf64_Sym *loaded_symbol(const struct link_map *module, const char *name);
HIDDEN void *loaded_symbol_address(const struct link_map *module, const char *name);

/* The default version of a function that the module defines, or NULL. */
Elf64_Sym *loaded_function(const struct link_map *module, const char *name);
void *loaded_function_address(const struct link_map *module, const char *name);

/* Likewise, or with `is_old` a version that is kept for programs linked against an older one. */
Elf64_Sym *loaded_version(const struct link_map *module, const char *name, bool is_old);

/* The first module from `first` on that defines a function. Only while no module can be
 * unloaded. */
struct link_map *loaded_definer(struct link_map *first, const char *name);

struct link_map *loaded_module_at(uintptr_t address);

bool loaded_imports(const struct link_map *module, const char *name);

bool loaded_is_other_agent(const struct link_map *module);

/* The program's namespace, and after it those of dlmopen and LD_AUDIT; NULL after the last. */
const struct r_debug *loaded_first_namespace(void);
const struct r_debug *loaded_next_namespace(const struct r_debug *space);
