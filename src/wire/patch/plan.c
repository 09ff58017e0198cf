#include "wire/patch/plan.h"

_Static_assert(sizeof(struct module_plan) + MAX_PLANNED_HOOKS * sizeof(struct planned_hook) +
                       MAX_PLANNED_PARTS * sizeof(struct code_part) <=
                   sizeof(uint64_t) * PLAN_SHELF_WORDS,
               "the largest plan must fit");

const char *const helper_names[HELPERS] = {[HELPER_MALLCTL] = "mallctl",
                                           [HELPER_PROPERTY] = "MallocExtension_GetNumericProperty",
                                           [HELPER_VISIT_BLOCKS] = "mi_heap_visit_blocks",
                                           [HELPER_MAIN_HEAP] = "mi_heap_main"};

const struct code_part *plan_find_part(const struct module_plan *plan, uint64_t address)
{
    const struct code_part *first = plan_parts(plan);
    for (size_t count = plan->part_count; count;) {
        const struct code_part *middle = first + count / 2;
        if (address - middle->start < middle->size)
            return middle;
        first = address > middle->start ? middle + 1 : first;
        count = address > middle->start ? (count - 1) / 2 : count / 2;
    }
    return NULL;
}

/* FNV-1a. */
uint64_t plan_hash(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3u;
    return hash;
}

uint64_t plan_checksum(const struct module_plan *plan, size_t size)
{
    return plan_hash(size, &plan->key, size - offsetof(struct module_plan, key));
}

int plan_shelf_find(const struct plan_shelf *shelf, uint64_t key)
{
    uint64_t entry;
    for (size_t i = 0; i < PLAN_SHELF_ENTRIES && (entry = shelf->entries[i]); i++)
        if (!((entry ^ key) >> PLAN_PLACE_BITS))
            return (int)(entry % (1 << PLAN_PLACE_BITS));
    return PLAN_UNKNOWN;
}
