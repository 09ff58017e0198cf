#include "agent/linked/linked.h"

#include "agent/common/text.h"
#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/modules.h"
#include "agent/core/report.h"
#include "agent/heap/allocator.h"
#include "agent/heap/heap_hooks.h"
#include "agent/heap/library_hooks.h"
#include "agent/linked/linked_hooks.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/patch/patcher.h"
#include "agent/patch/plans.h"

#include <sys/auxv.h>

/* The data of a module's patch area. The copy of its plan follows the hooks. */
struct linked_module {
    struct pending_jumps *jumps; /* NULL once the agent has written them */
    bool is_promised;            /* the recorder has been left to write them */
    struct linked_hook hooks[];
};

static bool is_heap_role(unsigned role)
{
    return role == ROLE_HEAP || role == ROLE_NAMED_HEAP;
}

static bool is_named_earlier(const struct library *library)
{
    for (const struct library *other = libraries.items; other < library; other++)
        if (other->is_used && strcmp(other->plan->allocator, library->plan->allocator) == 0)
            return true;
    return false;
}

/* As in "mimalloc+glibc". The one that is malloc comes last. */
static void tell_of_allocators(void)
{
    char names[64], *out = names;
    const char *end = names + sizeof names;
    for (size_t i = 0; i < libraries.count; i++) {
        const struct library *library = &libraries.items[i];
        if (library->is_used && !is_named_earlier(library) &&
            strcmp(library->plan->allocator, allocator.name) != 0)
            out = text_append(text_append(out, end, library->plan->allocator), end, "+");
    }
    text_append(out, end, allocator.name);
    struct thread *thread = thread_enter(CALLER());
    if (!thread)
        return;
    announce_allocator(thread, names);
    thread_leave(thread);
}

/* CPython has mimalloc, and seldom uses it. Until an allocator is called, it is not named and the
 * quick hooks for glibc stay. */
static NOINLINE void begin_use(struct library *library)
{
    bool was_used = atomic_exchange(&library->is_used, true);
    libraries.has_other_allocator = true;
    libraries.has_linking_allocator |= allocator_is_linking(library->plan->allocator);
    for (size_t i = 0; i < library->plan->hook_count; i++)
        libraries.has_named_allocator |= library->plan->hooks[i].role == ROLE_NAMED_HEAP;
    heap_hooks_choose();
    struct linked_hook *hooks = ((struct linked_module *)library->linked)->hooks;
    for (struct linked_hook *hook = hooks; hook < hooks + library->plan->hook_count; hook++)
        if (is_heap_role(hook->planned->role))
            linked_thunk(hook)->hook = library_hooks[hook->planned->kind];
    if (!was_used && process.heap_mode)
        tell_of_allocators();
}

static struct two_words first_call_hook(THUNK_PARAMETERS)
{
    const struct thunk *thunk = thunk_of(thunk_bits);
    begin_use(libraries_find(thunk->module));
    return FUNCTION_AS(two_word_hook, thunk->hook)(a, b, c, d, e, f, thunk_bits);
}

static bool add_hook(struct patch_area *area, struct linked_hook *hook)
{
    const struct planned_hook *planned = hook->planned;
    bool is_midway = planned->role == ROLE_CLIENT_CALL;
    struct trampoline_order order = {&planned->patch, .entry = ENTER_AS_THUNK,
                                     .record = (uintptr_t)hook};
    if (is_midway || planned->is_guarded) {
        order.entry = is_midway ? ENTER_MIDWAY : ENTER_GUARDED;
        order.handler = (uintptr_t)(is_midway ? midway_entry : guarded_entry);
    }
    struct trampoline *trampoline = patch_area_add(area, order);
    void *original = trampoline ? trampoline->original : NULL;
    hook->pool_hash = wire_pool_hash(planned->pool);
    struct thunk *thunk = linked_thunk(hook);
    bool is_use = planned->kind != MALLCTL && planned->kind != ALLOCATORS_OWN_WORK;
    thunk->hook = planned->role == ROLE_INNER ? inner_hook
                  : is_use                    ? FUNCTION_AS(thunk_hook, first_call_hook)
                                              : library_hooks[planned->kind];
    thunk->real = planned->is_guarded ? guarded_heap_real : original;
    thunk->module = area->module;
    if (planned->is_guarded || is_midway) {
        hook->guarded.original = original;
        hook->guarded.hook = is_midway                    ? client_request_hook
                             : planned->role == ROLE_POOL ? pool_hook
                                                          : guarded_heap_hook;
    }
    return original && planned->kind < ENTRY_KINDS;
}

/* All or none, since an allocator that is half hooked gives wrong figures. */
static bool add_hooks(struct patch_area *area, const struct module_plan *plan,
                      struct library *library)
{
    struct linked_module *linked = area->data;
    linked->jumps = area->jumps;
    for (size_t i = 0; i < plan->hook_count; i++) {
        linked->hooks[i].planned = &plan->hooks[i];
        linked->hooks[i].library = library;
        if (!add_hook(area, &linked->hooks[i]))
            return false;
    }
    return patch_area_seal(area);
}

static void note_unseen(unsigned reasons)
{
    for (unsigned reason = 0; reason < WIRE_UNSEEN_KINDS; reason++)
        if (reasons & 1u << reason)
            report_unseen(CALLER(), reason);
}

enum outcome { PREPARED, NOTHING_TO_DO, PLAN_CHANGED, FAILED };

static enum outcome prepare(const struct link_map *module, struct patch_area *area)
{
    uint64_t key;
    const struct module_plan *shared = plans_find(module, libraries_reach_by_symbols(module), &key);
    if (!shared)
        return NOTHING_TO_DO;
    size_t hook_count = shared->hook_count, part_count = shared->part_count;
    if (hook_count > MAX_PLANNED_HOOKS || part_count > MAX_PLANNED_PARTS)
        return PLAN_CHANGED;
    size_t hook_bytes = sizeof(struct linked_module) + hook_count * sizeof(struct linked_hook);
    size_t plan_bytes = plan_size(hook_count, part_count);
    if (!patch_area_open(area, module, hook_count, hook_bytes + plan_bytes))
        return FAILED;
    struct module_plan *plan = (struct module_plan *)(void *)((char *)area->data + hook_bytes);
    if (!plans_copy(plan, shared, plan_bytes, key) || plan->hook_count != hook_count)
        return PLAN_CHANGED;
    note_unseen(plan->unseen);
    if (!hook_count)
        return NOTHING_TO_DO;
    struct library *library = libraries_take(module);
    if (!library || !add_hooks(area, plan, library))
        return FAILED;
    library->bias = module->l_addr;
    library->patches = area->memory;
    library->linked = area->data;
    library->plan = plan;
    library->code = loaded_extent(module);
    return PREPARED;
}

/* Its jumps are in place, or the recorder is about to write them. */
static void take_as_malloc(struct library *library)
{
    if (library->module != _r_debug.r_map || !library->plan->has_malloc ||
        !allocator.is_in_executable)
        return;
    allocator.is_in_executable = false;
    allocator.is_behind_patch = true;
    allocator.name = library->plan->allocator;
    begin_use(library);
}

static void write_jumps(struct library *library, bool is_running)
{
    struct linked_module *linked = library->linked;
    if (linked->jumps && is_running && patch_jumps_promise(linked->jumps)) {
        linked->is_promised = true;
    } else if (linked->jumps) {
        if (is_running || !redirect_code(library->module, linked->jumps)) {
            note_unseen(1u << (is_running ? WIRE_UNSEEN_RUNNING : WIRE_UNSEEN_UNWRITABLE));
            return;
        }
        linked->jumps = NULL;
        linked->is_promised = false;
    }
    library->is_patched = library->plan->has_entry_points;
    take_as_malloc(library);
}

static bool may_have_allocator(const struct link_map *module)
{
    return module->l_ld && module != agent_module && module != libc_module &&
           !range_holds(loader_code, (uintptr_t)module->l_ld) &&
           (!module->l_addr || module->l_addr != getauxval(AT_SYSINFO_EHDR)) &&
           !loaded_function(module, "gnu_get_libc_version") && !loaded_is_other_agent(module);
}

/* Patches stay, so a later recording gets those of the first, whatever functions it names. */
static bool is_plan_outdated(const struct library *library)
{
    uint64_t key;
    const struct link_map *module = library->module;
    const struct module_plan *wanted = plans_find(module, libraries_reach_by_symbols(module), &key);
    return wanted && key == library->plan->key && wanted->checksum != library->plan->checksum;
}

static void follow(const struct link_map *module, bool is_running)
{
    struct library *library = libraries_find(module);
    enum outcome outcome = library && library->plan ? PREPARED : PLAN_CHANGED;
    if (outcome == PREPARED)
        note_unseen(library->plan->unseen | is_plan_outdated(library) << WIRE_UNSEEN_OLD_PLAN);
    for (int tries = 0; outcome == PLAN_CHANGED && tries < 3; tries++) {
        struct patch_area area = {0};
        outcome = prepare(module, &area);
        if (outcome != PREPARED && area.memory.size)
            SYSTEM_CALL(SYS_munmap, area.memory.start, area.memory.size);
    }
    if (outcome == PREPARED)
        write_jumps(libraries_find(module), is_running);
    else if (outcome != NOTHING_TO_DO)
        note_unseen(1u << WIRE_UNSEEN_UNWRITABLE);
}

/* The modules that come together are asked about together, so that there is only one wait. */
static void await_plans(const struct link_map *first)
{
    const struct link_map *last = NULL;
    for (const struct link_map *module = first; module; module = module->l_next)
        if (may_have_allocator(module) && plans_order(module, libraries_reach_by_symbols(module)))
            last = module;
    uint64_t key;
    if (last)
        plans_find(last, libraries_reach_by_symbols(last), &key);
}

static void follow_new(const struct link_map *module)
{
    if (!process.heap_mode || !thread_is_recording() || !may_have_allocator(module))
        return;
    await_plans(module);
    follow(module, false);
}

void linked_follow_loaded(bool is_running)
{
    libraries.patch_new = follow_new;
    for (const struct r_debug *space = loaded_first_namespace(); space;
         space = loaded_next_namespace(space)) {
        await_plans(space->r_map);
        for (const struct link_map *module = space->r_map; module; module = module->l_next)
            if (may_have_allocator(module))
                follow(module, is_running);
    }
    for (size_t i = 0; i < libraries.count; i++) {
        if (libraries.items[i].is_used) {
            tell_of_allocators();
            break;
        }
    }
}

void linked_continue_in_child(void)
{
    for (size_t i = 0; i < libraries.count; i++) {
        const struct library *library = &libraries.items[i];
        struct linked_module *linked = library->plan ? library->linked : NULL;
        if (linked && linked->is_promised &&
            !patch_jumps_keep_promise(library->module, linked->jumps))
            note_unseen(1u << WIRE_UNSEEN_UNWRITABLE);
    }
}
