#include "agent/loader/next.h"

#include "agent/loader/loaded.h"

struct next_functions next;
struct libc_functions libc;
struct link_map *agent_module, *libc_module, *next_module;
__typeof__(dl_iterate_phdr) *iterate_modules;

void next_resolve(void)
{
    agent_module = loaded_module_at((uintptr_t)next_resolve);
    libc_module = loaded_definer(agent_module, "gnu_get_libc_version");
    next_module = agent_module->l_next;
    if (!libc_module)
        next_module = libc_module = loaded_definer(_r_debug.r_map, "gnu_get_libc_version");
    iterate_modules = loaded_function_address(loaded_definer(_r_debug.r_map, "dl_iterate_phdr"),
                                              "dl_iterate_phdr");

#define RESOLVE_NEXT(name) \
    next.name = loaded_function_address(loaded_definer(next_module, #name), #name);
#define RESOLVE_LIBC(name) libc.name = loaded_function_address(libc_module, #name);
    NEXT_FUNCTIONS(RESOLVE_NEXT)
    LIBC_FUNCTIONS(RESOLVE_LIBC)
}

bool next_is_caller(const void *function, uintptr_t return_address)
{
    const struct link_map *caller = loaded_module_at(return_address);
    return caller == agent_module || caller == loaded_module_at((uintptr_t)function);
}
