/* The modules that a process has loaded, each with what its file says about data. Call everything
 * under the file guard. */
#pragma once

#include "record/remote/address_space.h"
#include "symbol/variables/data_file.h"

/* The files of one program, from one scan to the next. */
struct module_cache;

struct loaded_module {
    uint64_t start, end, bias;
    const char *name;
    struct data_file *data;
};

struct modules {
    struct address_space space;
    VEC(struct loaded_module) list; /* by address; without the agent, and files that are gone */
    struct type_store *types;
    struct map *stack_types; /* lasts as long as the types */
};

/* Makes the cache if it is NULL, and anew if it is another program's. */
void modules_read(struct modules *modules, struct module_cache **cache, pid_t tid);

/* NULL if no module has the address. */
const struct loaded_module *modules_find(const struct modules *modules, uint64_t address);

void modules_free(struct modules *modules);

/* Whether a file has been overwritten since it was opened. */
bool module_cache_changed(const struct module_cache *cache);

void module_cache_free(struct module_cache *cache);
