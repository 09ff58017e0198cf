#include "agent/allocator.h"

#include "agent/heap_hooks.h"
#include "agent/late.h"
#include "agent/loaded.h"
#include "agent/next.h"
#include "agent/text.h"
#include "base/text.h"

#include <string.h>

struct allocator allocator;

static struct link_map *allocator_module;
static struct range code_ranges[HOOK_FIRST_GLIBC + 1];

static const struct {
    const char *name, *symbol;
} known_allocators[] = {
    {"tcmalloc", "tc_malloc"}, {"jemalloc", "mallctl"}, {"mimalloc", "mi_malloc"}};

static bool is_exported_by_agent(const char *name)
{
    return loaded_definer(_r_debug.r_map, name) == agent_module;
}

static int (*tcmalloc_property)(const char *name, size_t *value);
static int (*jemalloc_control)(const char *name, void *old, size_t *old_size, void *new,
                               size_t new_size);

/* A library that is ahead of the agent, and passes no call on. Otherwise NULL. */
static struct link_map *find_allocator_ahead(void)
{
    struct link_map *module = loaded_definer(_r_debug.r_map, "malloc");
    bool is_final = module == libc_module;
    for (size_t i = 0; i < COUNT_OF(known_allocators); i++)
        is_final |= module != _r_debug.r_map && loaded_function(module, known_allocators[i].symbol);
    return is_final ? module : NULL;
}

void allocator_find(void)
{
    struct link_map *ahead = JOINS_LATE ? find_allocator_ahead() : NULL;
    struct link_map *first = ahead ? ahead : next_module;
    for (size_t i = 0; i < HOOK_FIRST_GLIBC; i++) {
        struct link_map *module = loaded_definer(first, heap_hooks[i].name);
        if (module == agent_module)
            module = loaded_definer(next_module, heap_hooks[i].name);
        heap_hooks[i].real = loaded_function_address(module, heap_hooks[i].name);
        if (module != libc_module)
            code_ranges[i] = loaded_extent(module);
    }
    code_ranges[HOOK_FIRST_GLIBC] = loaded_extent(agent_module);

    allocator_module = loaded_definer(first, "malloc");
    tcmalloc_property =
        loaded_function_address(allocator_module, "MallocExtension_GetNumericProperty");
    jemalloc_control = loaded_function_address(allocator_module, "mallctl");
    allocator.first_malloc =
        loaded_function_address(loaded_definer(_r_debug.r_map, "malloc"), "malloc");
    allocator.is_ahead = ahead;
    allocator.is_in_executable = !ahead && !is_exported_by_agent("malloc");
    allocator.name =
        allocator_module == libc_module ? "glibc" : text_file_name(allocator_module->l_name);
    for (size_t i = 0; i < COUNT_OF(known_allocators); i++) {
        if (loaded_function(allocator_module, known_allocators[i].symbol)) {
            allocator.name = known_allocators[i].name;
            allocator.library = loaded_extent(allocator_module);
        }
    }
}

static void resolve(size_t first, size_t end, const struct link_map *module)
{
    for (size_t i = first; i < end; i++)
        heap_hooks[i].real = loaded_function_address(module, heap_hooks[i].name);
}

/* The C++ runtime, if its operator new is the one in use and would call the hooks. */
static struct link_map *find_runtime(void)
{
    struct link_map *module = loaded_definer(_r_debug.r_map, "_Znwm");
    const char *name = module ? text_file_name(module->l_name) : "";
    bool is_runtime = text_starts_with(name, "libstdc++.") || text_starts_with(name, "libc++");
    bool is_hooked = allocator.is_ahead ||
                     (is_exported_by_agent("malloc") && is_exported_by_agent("aligned_alloc"));
    return is_runtime && is_hooked ? module : NULL;
}

void allocator_hook(void)
{
    struct link_map *runtime = find_runtime();
    bool has_own_library = allocator_module != libc_module;
    resolve(HOOK_FIRST_GLIBC, HOOK_RUNTIME_NEW, libc_module);
    resolve(HOOK_RUNTIME_NEW, HOOK_FIRST_FURTHER, runtime);
    resolve(HOOK_FIRST_FURTHER, HOOK_COUNT, has_own_library ? allocator_module : NULL);

    bool hooked = redirect_symbols(libc_module, heap_hooks, HOOK_RUNTIME_NEW);
    if (runtime)
        redirect_symbols(runtime, heap_hooks, HOOK_FIRST_FURTHER);
    if (has_own_library)
        hooked &= redirect_symbols(allocator_module, heap_hooks, HOOK_COUNT);
    hooked &= redirect_slots(heap_hooks, HOOK_COUNT);
    if (allocator.is_ahead)
        hooked &= redirect_loader(heap_hooks, HOOK_FIRST_GLIBC);
    allocator.is_unhooked = !hooked;
}

bool allocator_is_glibc(void)
{
    for (size_t i = 0; i < HOOK_FIRST_GLIBC; i++)
        if (code_ranges[i].size)
            return false;
    return true;
}

bool allocator_holds_code(uintptr_t address)
{
    for (size_t i = 0; i < COUNT_OF(code_ranges); i++)
        if (range_holds(code_ranges[i], address))
            return true;
    return false;
}

size_t allocator_bytes_in_use(void)
{
    size_t bytes = 0, size = sizeof bytes;
    uint64_t epoch = 1; /* jemalloc's statistics are as of the last write to this */
    if (tcmalloc_property)
        tcmalloc_property("generic.current_allocated_bytes", &bytes);
    else if (jemalloc_control && jemalloc_control("epoch", NULL, NULL, &epoch, sizeof epoch) == 0)
        jemalloc_control("stats.allocated", &bytes, &size, NULL, 0);
    return bytes;
}
