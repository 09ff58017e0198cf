#include "agent/counting/callers.h"

#include "agent/core/modules.h"
#include "agent/counting/count_patches.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "wire/patch/stub_x86_64.h"

#include <errno.h>
#include <sys/auxv.h>

enum { CALL = 0xe8, LONGEST_CALL = 6, RESERVED_SLOTS = 3, ENTRY_REACH = 6 };

static bool is_code(const struct link_map *module, uintptr_t first, size_t size)
{
    int both = loaded_protection(module, first) & loaded_protection(module, first + size - 1);
    return (both & (PROT_READ | PROT_EXEC)) == (PROT_READ | PROT_EXEC);
}

/* 0 unless only the loader writes there. Any other pointer may lead elsewhere each time. */
static uintptr_t read_bound_slot(const struct link_map *module, uintptr_t slot)
{
    struct range table = {(uintptr_t)loaded_dynamic_address(module, DT_PLTGOT),
                          (RESERVED_SLOTS + loaded_call_relocations(module).count) * sizeof slot};
    int protection = slot % sizeof slot ? 0 : loaded_protection(module, slot);
    bool is_bound = protection == PROT_READ || range_holds(table, slot) || module == agent_module;
    return protection & PROT_READ && is_bound ? *(const uintptr_t *)slot : 0;
}

uintptr_t callers_find_called(uintptr_t return_address)
{
    const struct link_map *module = loaded_module_at(return_address - 1);
    if (!module || !is_code(module, return_address - LONGEST_CALL, LONGEST_CALL))
        return 0;
    uint8_t code[LONGEST_CALL];
    count_patches_read_original(module, return_address - sizeof code, code, sizeof code);
    int32_t distance;
    memcpy(&distance, code + 2, sizeof distance);
    uintptr_t target = return_address + (uintptr_t)(intptr_t)distance;
    if (code[0] == 0xff && code[1] == 0x15) /* call *distance(%rip) */
        return read_bound_slot(module, target);
    if (code[1] != CALL || !is_code(module, target, 1))
        return 0;
    uintptr_t slot = is_code(module, target, STUB_BYTES)
                         ? stub_slot((const uint8_t *)target, STUB_BYTES, target)
                         : 0;
    uintptr_t bound = slot ? read_bound_slot(module, slot) : 0;
    return bound ? bound : target;
}

static bool is_for_agent(uintptr_t called)
{
    const void *const own[] = {getauxval,
                               _dl_find_object,
                               __errno_location,
                               iterate_modules,
                               libc.clock_gettime,
                               libc.confstr,
                               libc.on_exit,
                               libc.pthread_key_create,
                               libc.pthread_key_delete,
                               libc.pthread_setspecific,
                               libc.pthread_attr_getstacksize,
                               libc.pthread_mutexattr_init,
                               libc.pthread_mutexattr_setrobust,
                               libc.pthread_mutex_init,
                               libc.pthread_mutex_lock,
                               libc.pthread_mutex_unlock};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (called - (uintptr_t)own[i] < ENTRY_REACH)
            return true;
    return false;
}

unwind_rule callers_find_hook_rule(uintptr_t return_address, uintptr_t point)
{
    struct unwind_tables tables;
    if (is_for_agent(point) || is_for_agent(callers_find_called(return_address)) ||
        !modules_find_tables(NULL, return_address, &tables))
        return RULE_UNKNOWN;
    unwind_rule rule = rule_from_tables(&tables, return_address);
    return rule_kind(rule) == RULE_FROM_SP || rule_kind(rule) == RULE_FROM_FP ? rule : RULE_UNKNOWN;
}
