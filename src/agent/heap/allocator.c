#include "agent/heap/allocator.h"

#include "agent/common/text.h"
#include "agent/heap/heap_hooks.h"
#include "agent/heap/libraries.h"
#include "agent/heap/rewritten_slots.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "base/text.h"

#include <string.h>

struct allocator allocator;

static struct link_map *allocator_module;
static bool is_known;

static const struct {
    const char *name, *symbol;
} known_allocators[] = {{"tcmalloc", "tc_malloc"},
                        {"tcmalloc", "TCMallocInternalMalloc"},
                        {"jemalloc", "mallctl"},
                        {"mimalloc", "mi_malloc"}};

static bool is_exported_by_agent(const char *name)
{
    return loaded_definer(_r_debug.r_map, name) == agent_module;
}

/* A library that is ahead of the agent, and passes no call on. Otherwise NULL. */
static struct link_map *find_allocator_ahead(void)
{
    struct link_map *module = loaded_definer(_r_debug.r_map, "malloc");
    /* An agent that came by dlopen is passed no call by any library. */
    bool is_final =
        module == libc_module || (module != _r_debug.r_map && next_module == libc_module &&
                                  agent_module->l_next != libc_module);
    for (size_t i = 0; i < COUNT_OF(known_allocators); i++)
        is_final |= module != _r_debug.r_map && loaded_function(module, known_allocators[i].symbol);
    return is_final ? module : NULL;
}

void allocator_find(void)
{
    struct link_map *ahead = find_allocator_ahead();
    struct link_map *first = ahead ? ahead : next_module;
    for (size_t i = 0; i < HOOK_STANDARD_COUNT; i++) {
        struct link_map *module = loaded_definer(first, heap_hooks[i].name);
        if (module == agent_module)
            module = loaded_definer(next_module, heap_hooks[i].name);
        heap_hooks[i].real = loaded_function_address(module, heap_hooks[i].name);
    }

    allocator_module = loaded_definer(first, "malloc");
    allocator.first_malloc =
        loaded_function_address(loaded_definer(_r_debug.r_map, "malloc"), "malloc");
    allocator.is_ahead = ahead;
    allocator.is_in_executable = !ahead && !is_exported_by_agent("malloc");
    allocator.name =
        allocator_module == libc_module ? "glibc" : text_file_name(allocator_module->l_name);
    for (size_t i = 0; i < COUNT_OF(known_allocators); i++) {
        if (loaded_function(allocator_module, known_allocators[i].symbol)) {
            allocator.name = known_allocators[i].name;
            is_known = true;
        }
    }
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
    for (size_t i = HOOK_STANDARD_COUNT; i < HOOK_COUNT; i++)
        heap_hooks[i].real = loaded_function_address(runtime, heap_hooks[i].name);
    heap_hooks_stop(); /* until they are started, the hooks pass calls on to those */

    if (runtime)
        redirect_symbols(runtime, heap_hooks, HOOK_COUNT);
    bool hooked = libraries_follow_loaded(is_known ? allocator_module : NULL);
    if (allocator.is_ahead)
        hooked &= redirect_loader(heap_hooks, HOOK_STANDARD_COUNT);
    hooked &= libraries_watch_loader();
    allocator.is_unhooked = !hooked;
    rewritten_slots_start();
}

static size_t bytes_in_use(const struct link_map *module)
{
    int (*tcmalloc_property)(const char *name, size_t *value) =
        libraries_find_helper(module, HELPER_PROPERTY);
    int (*jemalloc_control)(const char *name, void *old, size_t *old_size, void *new,
                            size_t new_size) = libraries_find_helper(module, HELPER_MALLCTL);
    size_t bytes = 0, size = sizeof bytes;
    uint64_t epoch = 1; /* jemalloc's statistics are as of the last write to this */
    if (tcmalloc_property)
        tcmalloc_property("generic.current_allocated_bytes", &bytes);
    else if (jemalloc_control && jemalloc_control("epoch", NULL, NULL, &epoch, sizeof epoch) == 0)
        jemalloc_control("stats.allocated", &bytes, &size, NULL, 0);
    return bytes;
}

static bool names_several(const char *names)
{
    while (*names && *names != '+')
        names++;
    return *names;
}

size_t allocator_bytes_in_use(void)
{
    size_t total = bytes_in_use(allocator_module);
    for (size_t i = 0; i < libraries.count; i++) {
        const struct library *library = &libraries.items[i];
        if (!library->is_used || library->module == allocator_module)
            continue;
        /* One count cannot stand for two allocators. */
        size_t bytes = names_several(library->plan->allocator) ? 0 : bytes_in_use(library->module);
        if (!bytes)
            return 0;
        total += bytes;
    }
    return total;
}

bool allocator_is_linking(const char *name)
{
    return strcmp(name, "tcmalloc") == 0 || strcmp(name, "mimalloc") == 0;
}
