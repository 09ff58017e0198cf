#include "agent/patch/patcher.h"

#include "agent/common/memory.h"
#include "agent/common/own_memory.h"
#include "agent/core/connection.h"
#include "agent/loader/loaded.h"
#include "agent/loader/redirect.h"

#include <string.h>
#include <sys/auxv.h>

enum { REACH = 1 << 30, LOWEST_ADDRESS = 64 << 10, TRIES = 48 };

static size_t whole_pages(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    return (size + page - 1) & -page;
}

static void *map_if_near(uintptr_t hint, size_t size, struct range module)
{
    void *memory = memory_map_with((void *)hint, size, 0);
    struct range near = {module.start - REACH, module.size + 2ul * REACH};
    if (!memory || range_holds(near, (uintptr_t)memory))
        return memory;
    SYSTEM_CALL(SYS_munmap, memory, size);
    return NULL;
}

/* An executable at a fixed address has only 4 MiB below it. A break that grows this far makes
 * allocators turn to mmap. */
static void *map_far_above(struct range module, size_t size)
{
    uintptr_t hint = (module.start + 2ul * REACH - LOWEST_ADDRESS - size) & -getauxval(AT_PAGESZ);
    void *memory = size < REACH ? memory_map_with((void *)hint, size, 0) : NULL;
    if (!memory || (uintptr_t)memory == hint)
        return memory;
    SYSTEM_CALL(SYS_munmap, memory, size);
    return NULL;
}

/* The kernel's own choice is near most libraries. An executable has room below it; above it the
 * break would grow into the mapping. */
static void *map_near(struct range module, size_t size)
{
    void *memory = map_if_near(0, size, module);
    uintptr_t start = module.start & -getauxval(AT_PAGESZ), distance = size;
    for (int i = 0; !memory && i < TRIES && distance < REACH && distance + LOWEST_ADDRESS <= start;
         i++) {
        memory = map_if_near(start - distance, size, module);
        distance += whole_pages(distance / 2);
    }
    return memory ? memory : map_far_above(module, size);
}

bool patch_area_open(struct patch_area *area, const struct link_map *module, size_t count,
                     size_t data_bytes)
{
    size_t code = whole_pages(count * sizeof(struct trampoline));
    size_t jumps = sizeof(struct pending_jumps) + count * sizeof(struct pending_jump);
    size_t size = code + whole_pages(jumps + data_bytes);
    char *memory = map_near(loaded_extent(module), size);
    if (!memory)
        return false;
    own_memory_unlock((uintptr_t)memory, size);
    *area = (struct patch_area){module,
                                {(uintptr_t)memory, size},
                                (struct trampoline *)(void *)memory,
                                0,
                                count,
                                (struct pending_jumps *)(void *)(memory + code),
                                memory + code + jumps};
    return true;
}

static bool is_readable_code(const struct link_map *module, uintptr_t address)
{
    return (loaded_protection(module, address) & (PROT_READ | PROT_EXEC)) ==
           (PROT_READ | PROT_EXEC);
}

static struct trampoline *build(struct patch_area *area, struct trampoline_order order,
                                uint8_t *jump)
{
    struct trampoline *trampoline = &area->trampolines[area->count];
    order.bias = area->module->l_addr;
    order.address = (uintptr_t)trampoline;
    return area->count < area->capacity && trampoline_build(&order, trampoline, jump) ? trampoline
                                                                                      : NULL;
}

struct trampoline *patch_area_add(struct patch_area *area, struct trampoline_order order)
{
    const struct patch *patch = order.patch;
    struct pending_jump *jump = &area->jumps->items[area->jumps->count];
    struct trampoline *trampoline = build(area, order, jump->new);
    uintptr_t site = area->module->l_addr + patch->site;
    if (!trampoline || !is_readable_code(area->module, site) ||
        !is_readable_code(area->module, site + patch->size - 1) ||
        memcmp((const void *)site, patch->bytes, patch->size) != 0 ||
        (patch_moves_call(patch) && has_shadow_stack()))
        return NULL;
    jump->address = site;
    jump->size = patch->size;
    memcpy(jump->old, patch->bytes, sizeof jump->old);
    area->jumps->count++;
    area->count++;
    return trampoline;
}

struct trampoline *patch_area_add_detour(struct patch_area *area, struct trampoline_order order)
{
    struct trampoline *trampoline = build(area, order, NULL);
    area->count += trampoline != NULL;
    return trampoline;
}

bool patch_area_seal(const struct patch_area *area)
{
    return SYSTEM_CALL(SYS_mprotect, area->memory.start,
                       (uintptr_t)area->jumps - area->memory.start, PROT_READ | PROT_EXEC) == 0;
}

bool patch_jumps_promise(struct pending_jumps *jumps)
{
    if (!connection.control->writes_jumps)
        return false;
    jumps->next = connection.control->pending_jumps;
    connection.control->pending_jumps = (uintptr_t)jumps;
    return true;
}

bool patch_jumps_keep_promise(const struct link_map *module, const struct pending_jumps *jumps)
{
    const struct pending_jump *first = jumps->items;
    return memcmp((const void *)first->address, first->old, sizeof first->old) != 0 ||
           redirect_code(module, jumps);
}
