#include "agent/heap/rewritten_slots.h"

#include "agent/core/report.h"
#include "agent/heap/heap_hooks.h"
#include "agent/heap/libraries.h"
#include "agent/heap/library_hooks.h"
#include "agent/loader/loaded.h"

#include <string.h>
#include <sys/mman.h>

enum { MAX_SLOTS = 2048, CHECKS = 256, GOT_RESERVED_SLOTS = 3 };

struct rewritten_slots rewritten_slots;

/* The executable's come first, and stay. The others go when the checks have run out, since their
 * modules may be unloaded. */
static struct slot {
    _Atomic uintptr_t *address;
    uintptr_t value; /* as last seen */
    const struct entry_point *entry;
} slots[MAX_SLOTS];
static size_t slot_count, lasting_count;
static bool has_started;

/* Guards the slots. Whoever finds it taken goes on without them. */
static atomic_flag is_busy;

static const struct entry_point *find_entry_point(const char *name)
{
    for (size_t i = 0; i < common_entry_points.count; i++) {
        const struct entry_point *entry = &common_entry_points.items[i];
        if (entry->name[0] == name[0] && strcmp(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

static void add_slot(_Atomic uintptr_t *address, const struct entry_point *entry, bool is_lasting)
{
    for (size_t i = 0; i < slot_count; i++)
        if (slots[i].address == address)
            return;
    if (slot_count == MAX_SLOTS)
        return;
    size_t index = is_lasting ? lasting_count++ : slot_count;
    slots[slot_count++] = slots[index];
    slots[index] = (struct slot){address, *address, entry};
}

/* Returns whether the pages hold any. */
static bool add_slots(const struct link_map *module, struct relocations relocations,
                      struct range pages)
{
    const Elf64_Sym *symbols = loaded_dynamic_address(module, DT_SYMTAB);
    const char *names = loaded_dynamic_address(module, DT_STRTAB);
    bool has_any = false;
    for (size_t i = 0; i < relocations.count; i++) {
        const Elf64_Rela *relocation = &relocations.entries[i];
        uintptr_t address = module->l_addr + relocation->r_offset;
        if (!range_holds(pages, address) || !relocation_fills_got(ELF64_R_TYPE(relocation->r_info)))
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        const struct entry_point *entry = find_entry_point(names + symbol->st_name);
        if (entry)
            add_slot((_Atomic uintptr_t *)address, entry, module == _r_debug.r_map);
        has_any |= entry != NULL;
    }
    return has_any;
}

void rewritten_slots_start(void)
{
    const struct link_map *program = _r_debug.r_map;
    struct relocations calls = loaded_call_relocations(program);
    uintptr_t last = calls.count ? program->l_addr + calls.entries[calls.count - 1].r_offset : 0;
    if (loaded_protection(program, last) & PROT_WRITE)
        add_slots(program, calls, loaded_extent(program));
    has_started = true;
}

/* A JIT compiler may change the rights of a buffer in its module's data very often. */
static bool may_hold_slots(const struct link_map *module, struct range pages)
{
    struct relocations calls = loaded_call_relocations(module);
    uintptr_t table = (uintptr_t)loaded_dynamic_address(module, DT_PLTGOT);
    uintptr_t end = table + (calls.count + GOT_RESERVED_SLOTS) * sizeof(uintptr_t);
    return !(loaded_protection(module, pages.start) & PROT_WRITE) ||
           !(loaded_protection(module, pages.start + pages.size - 1) & PROT_WRITE) ||
           (pages.start < end && pages.start + pages.size > table);
}

void rewritten_slots_watch(struct range pages)
{
    const struct link_map *module = has_started ? loaded_module_at(pages.start) : NULL;
    if (!module || (loaded_protection(module, pages.start + pages.size - 1) & PROT_EXEC) ||
        !may_hold_slots(module, pages) || atomic_flag_test_and_set(&is_busy))
        return;
    bool has_any = add_slots(module, loaded_data_relocations(module), pages);
    has_any |= add_slots(module, loaded_call_relocations(module), pages);
    if (has_any) {
        rewritten_slots.checks_left = CHECKS;
        heap_hooks_choose();
    }
    atomic_flag_clear(&is_busy);
}

/* The module of a function that neither the loader nor the agent put in the slot; otherwise NULL.
 */
static const struct link_map *find_replacer(const struct slot *slot, uintptr_t value)
{
    if (value == slot->value || range_holds(libraries.agent_code, value))
        return NULL;
    const struct link_map *module = loaded_module_at(value);
    bool is_definition =
        module && loaded_function_address(module, slot->entry->name) == (void *)value;
    return is_definition ? NULL : module;
}

/* The kernel adds nothing to the word, or fails. */
static bool is_writable(_Atomic uintptr_t *address)
{
    return SYSTEM_CALL(SYS_futex, address, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static void check_slot(struct slot *slot)
{
    uintptr_t value = *slot->address;
    const struct link_map *replacer = find_replacer(slot, value);
    if (!replacer) {
        slot->value = value;
        return;
    }
    rewritten_slots.has_found_any = true;
    void *thunk = is_writable(slot->address) && libraries_add(replacer)
                      ? thunks_take(library_hooks[slot->entry->kind], (void *)value, replacer)
                      : NULL;
    if (thunk) {
        atomic_compare_exchange_strong(slot->address, &value, (uintptr_t)thunk);
    } else {
        slot->value = value;
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_REWRITTEN);
    }
}

static bool is_still_loaded(size_t index)
{
    return index < lasting_count || (loaded_first_namespace()->r_state != RT_DELETE &&
                                     loaded_module_at((uintptr_t)slots[index].address));
}

void rewritten_slots_check(void)
{
    if (!rewritten_slots.checks_left || process.is_sandboxed || atomic_flag_test_and_set(&is_busy))
        return;
    for (size_t i = 0; i < slot_count; i++)
        if (is_still_loaded(i))
            check_slot(&slots[i]);
    if (rewritten_slots.checks_left && !--rewritten_slots.checks_left) {
        slot_count = lasting_count;
        heap_hooks_choose();
    }
    atomic_flag_clear(&is_busy);
}

void rewritten_slots_report_missed(void)
{
    for (size_t i = 0; process.heap_mode && i < lasting_count; i++)
        if (find_replacer(&slots[i], *slots[i].address))
            report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_REWRITTEN);
}
