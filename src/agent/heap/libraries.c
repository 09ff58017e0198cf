#include "agent/heap/libraries.h"

#include "agent/common/text.h"
#include "agent/common/trampoline.h"
#include "agent/core/announce.h"
#include "agent/core/modules.h"
#include "agent/heap/allocator.h"
#include "agent/heap/heap_hooks.h"
#include "agent/heap/library_hooks.h"
#include "agent/heap/mapping_hooks.h"
#include "agent/loader/new_modules.h"
#include "agent/loader/next.h"
#include "base/text.h"
#include "wire/system.h"

struct libraries libraries;
_Thread_local bool libraries_bind_deeply;

/* What is to be redirected. Only one thread at a time loads modules or installs hooks. */
static struct {
    struct redirection rows[1024];
    size_t count;
    bool has_failed;
} batch;

struct library *libraries_find(const struct link_map *module)
{
    for (size_t i = 0; i < libraries.count && i < MAX_LIBRARIES; i++)
        if (libraries.items[i].module == module)
            return &libraries.items[i];
    return NULL;
}

struct library *libraries_take(const struct link_map *module)
{
    struct library *library = libraries_find(module);
    for (size_t i = 0; !library && i < MAX_LIBRARIES; i++) {
        const struct link_map *none = NULL;
        if (!atomic_compare_exchange_strong(&libraries.items[i].module, &none, module))
            continue;
        library = &libraries.items[i];
        for (size_t count = libraries.count; count <= i;)
            atomic_compare_exchange_weak(&libraries.count, &count, i + 1);
    }
    return library;
}

bool libraries_add(const struct link_map *module)
{
    struct library *library = libraries_take(module);
    if (!library)
        return false;
    library->code = loaded_extent(module);
    library->is_whole = true;
    libraries.has_other_allocator = true;
    heap_hooks_choose();
    return true;
}

static const struct library *library_at(uintptr_t address)
{
    for (size_t i = 0; i < libraries.count; i++)
        if (range_holds(libraries.items[i].code, address))
            return &libraries.items[i];
    return NULL;
}

static const struct code_part *part_at(const struct library *library, uintptr_t return_address)
{
    return library->plan ? plan_find_part(library->plan, return_address - 1 - library->bias) : NULL;
}

bool libraries_hold_code(uintptr_t address)
{
    if (range_holds(libraries.agent_code, address))
        return true;
    const struct library *library = library_at(address);
    return library && (library->is_whole || part_at(library, address));
}

bool libraries_hold_module(uintptr_t address)
{
    return library_at(address) || range_holds(libraries.agent_code, address);
}

bool libraries_hold_dedicated_code(uintptr_t address)
{
    const struct library *library = library_at(address);
    const struct code_part *part = library ? part_at(library, address) : NULL;
    return part ? part->is_dedicated || library->is_dedicated : library && library->is_dedicated;
}

void *libraries_find_helper(const struct link_map *module, enum helper helper)
{
    const struct library *library = libraries_find(module);
    uint64_t address = library && library->plan ? library->plan->helpers[helper] : 0;
    return address ? (void *)(library->bias + address)
                   : loaded_function_address(module, helper_names[helper]);
}

/* The standard hooks serve every name that their functions have. */
static void *find_standard_hook(const void *real)
{
    for (size_t i = 0; i < HOOK_STANDARD_COUNT; i++)
        if (heap_hooks[i].real == real)
            return heap_hooks[i].hook;
    return NULL;
}

static void redirect_entry_points(const struct link_map *module, struct entry_points entry_points,
                                  thunk_hook *const hooks[], bool is_relocated)
{
    size_t first = batch.count;
    for (size_t i = 0; i < entry_points.count; i++) {
        const struct entry_point *entry = &entry_points.items[i];
        const Elf64_Sym *symbol = loaded_function(module, entry->name);
        if (!symbol)
            continue;
        bool can_resolve = is_relocated || ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC;
        void *real = can_resolve ? loaded_function_address(module, entry->name) : NULL;
        void *hook = real ? find_standard_hook(real) : NULL;
        if (real && !hook)
            hook = thunks_take(hooks[entry->kind], real, module);
        if (hook && batch.count < COUNT_OF(batch.rows))
            batch.rows[batch.count++] = (struct redirection){entry->name, hook, real};
        else
            batch.has_failed = true;
    }
    batch.has_failed |= !redirect_symbols(module, batch.rows + first, batch.count - first);
}

static bool is_known_allocator(const struct link_map *module)
{
    static const char *const marks[] = {"tc_malloc", "TCMallocInternalMalloc", "mallocx",
                                        "je_mallocx", "mi_malloc"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (loaded_function(module, marks[i]))
            return true;
    return false;
}

/* A larger library may have an allocator inside, and map memory for other ends too. */
static bool is_named_as_allocator(const struct link_map *module)
{
    const char *name = text_file_name(module->l_name);
    return text_starts_with(name, "libtcmalloc") || text_starts_with(name, "libjemalloc") ||
           text_starts_with(name, "libmimalloc");
}

static void follow(const struct link_map *module, bool is_relocated)
{
    if (loaded_function(module, "gnu_get_libc_version")) {
        batch.has_failed |= !libraries_take(module);
        redirect_entry_points(module, glibc_entry_points, library_hooks, is_relocated);
        if (module != libc_module) {
            libraries.has_second_libc = true;
            redirect_entry_points(module, mapping_entry_points, mapping_hooks, is_relocated);
            thread_watch_libc(module);
            libraries.on_second_libc(module);
        }
    } else if (libraries_add(module)) {
        libraries_find(module)->is_dedicated = is_named_as_allocator(module);
        if (loaded_function(module, "mi_malloc"))
            libraries.mimalloc_code = loaded_extent(module);
        redirect_entry_points(module, all_entry_points, library_hooks, is_relocated);
    } else {
        batch.has_failed = true;
    }
}

static bool is_allocator(const struct link_map *module)
{
    return is_known_allocator(module) ||
           (loaded_function(module, "malloc") && loaded_function(module, "free") &&
            !loaded_is_other_agent(module));
}

/* A library that is searched before the agent and is no known allocator passes its calls on. */
static bool is_ahead_of_agent(const struct link_map *module)
{
    while (module && module != agent_module && module != libc_module)
        module = module->l_next;
    return module && module == agent_module && !allocator.is_ahead;
}

static bool defines_standard_function(const struct link_map *module)
{
    for (size_t i = 0; i < HOOK_STANDARD_COUNT; i++)
        if (loaded_module_at((uintptr_t)heap_hooks[i].real) == module)
            return true;
    return false;
}

bool libraries_reach_by_symbols(const struct link_map *module)
{
    return module != _r_debug.r_map &&
           (is_named_as_allocator(module) ||
            (is_allocator(module) &&
             (defines_standard_function(module) || is_ahead_of_agent(module))));
}

static bool is_patched(const struct link_map *module)
{
    const struct library *library = libraries_find(module);
    return library && library->is_patched;
}

static void follow_loaded(const struct link_map *module)
{
    if (module == _r_debug.r_map || module == agent_module || is_patched(module))
        return;
    if (defines_standard_function(module) ||
        (is_allocator(module) && (!is_ahead_of_agent(module) || is_known_allocator(module))))
        follow(module, true);
}

/* The first batch's rows for modules that are never unloaded, and the same the other way round. */
static struct {
    struct redirection in[COUNT_OF(batch.rows)], out[COUNT_OF(batch.rows)];
    size_t count;
} lasting;

static void keep_lasting_rows(void)
{
    const struct link_map *first =
        loaded_module_at((uintptr_t)heap_hooks[HOOK_standard_malloc].real);
    for (size_t i = 0; i < batch.count; i++) {
        struct redirection row = batch.rows[i];
        if (!row.real || (i >= HOOK_COUNT && loaded_module_at((uintptr_t)row.real) != first))
            continue;
        lasting.in[lasting.count] = row;
        lasting.out[lasting.count++] = (struct redirection){row.name, row.real, row.hook};
    }
}

bool libraries_hook_slots(bool are_hooked)
{
    return redirect_slots(are_hooked ? lasting.in : lasting.out, lasting.count);
}

bool libraries_follow_loaded(const struct link_map *main_allocator)
{
    libraries.agent_code = loaded_extent(agent_module);
    for (batch.count = 0; batch.count < HOOK_COUNT; batch.count++)
        batch.rows[batch.count] = heap_hooks[batch.count];
    new_modules_visit(follow_loaded);
    struct library *library = main_allocator ? libraries_find(main_allocator) : NULL;
    if (library)
        library->is_dedicated = true;
    keep_lasting_rows();
    return redirect_slots(batch.rows, batch.count) && !batch.has_failed;
}

/* With RTLD_DEEPBIND a library would get its memory straight from libc. libc's own symbols for
 * these must stay as they are, since UCX finds the code that it patches through them. */
static bool redirect_mapping_imports(const struct link_map *module)
{
    const struct link_map *first = module;
    while (first->l_prev)
        first = first->l_prev;
    if (first != _r_debug.r_map)
        return true;
    struct redirection rows[] = {{.name = "mmap"},    {.name = "mmap64"}, {.name = "munmap"},
                                 {.name = "mremap"},  {.name = "sbrk"},   {.name = "__sbrk"},
                                 {.name = "mprotect"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *name = text_starts_with(rows[i].name, "__") ? rows[i].name + 2 : rows[i].name;
        if (loaded_definer(_r_debug.r_map, name) != agent_module)
            return true;
        rows[i].hook = loaded_function_address(agent_module, name);
    }
    return redirect_imports(module, rows, COUNT_OF(rows));
}

static void follow_new(const struct link_map *module)
{
    modules_notice_load(module);
    if (libraries.patch_new)
        libraries.patch_new(module);
    if (libraries.count_in_new)
        libraries.count_in_new(module);
    if (!is_patched(module) && !is_allocator(module)) {
        /* Unless it brings a library that replaces mmap. */
        if (libraries_bind_deeply && !loaded_definer(module->l_next, "mmap"))
            redirect_mapping_imports(module);
        return;
    }
    batch.count = 0;
    batch.has_failed = false;
    if (!is_patched(module))
        follow(module, false);
    batch.has_failed |= !redirect_mapping_imports(module);
    if (batch.has_failed && process.heap_mode)
        report_unseen(CALLER(), WIRE_UNSEEN_UNHOOKED);
}

static void forget(struct library *library)
{
    thunks_release(library->module);
    if (libraries.mimalloc_code.start == library->code.start)
        libraries.mimalloc_code.size = 0;
    library->code.size = 0;
    library->is_dedicated = library->is_whole = library->is_patched = false;
    library->is_used = false;
    if (library->plan)
        SYSTEM_CALL(SYS_munmap, library->patches.start, library->patches.size);
    library->plan = NULL;
    library->module = NULL;
}

/* What the loader would call without the two hooks below. */
static void *loader_malloc, *loader_free;

OBSERVER before_loader_malloc(void)
{
    if (!process.is_sandboxed && new_modules_are_being_loaded())
        new_modules_visit(follow_new);
    return loader_malloc;
}

OBSERVER before_loader_free(const void *block)
{
    new_modules_notice_free(block);
    if (libraries.on_loader_free)
        libraries.on_loader_free(block);
    struct library *library = block ? libraries_find(block) : NULL;
    if (library)
        forget(library);
    return loader_free;
}

HIDDEN void loader_malloc_hook(void);
HIDDEN void loader_free_hook(void);
DEFINE_TRAMPOLINE(loader_malloc_hook, hidden, before_loader_malloc);
DEFINE_TRAMPOLINE(loader_free_hook, hidden, before_loader_free);

/* The first definition's symbol names its hook by now, if it has one. */
static void *bound_by_loader(const char *name)
{
    return loaded_function_address(loaded_definer(_r_debug.r_map, name), name);
}

bool libraries_watch_loader(void)
{
    loader_malloc = bound_by_loader("malloc");
    loader_free = bound_by_loader("free");
    const struct redirection hooks[] = {{"free", loader_free_hook, loader_free},
                                        {"malloc", loader_malloc_hook, loader_malloc}};
    return redirect_loader(hooks, COUNT_OF(hooks));
}
