#include "source/assembly/sweep.h"

/* x86 code that is decoded from a wrong byte falls into step within a few instructions. So without
 * bounds the sweep begins LEAD bytes before those that it keeps. */
enum { MARGIN = 48, LEAD = 64, MAX_INSTRUCTION_BYTES = 15 };

static int compare_with_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct swept *swept = item;
    return address < swept->address ? -1 : address - swept->address >= swept->size;
}

struct swept *sweep_find(swept_list list, uint64_t address)
{
    return list.count
               ? bsearch(&address, list.items, list.count, sizeof *list.items, compare_with_address)
               : NULL;
}

/* A location is an instruction's first byte, or the last of a call. Returns how many are neither.
 */
static size_t count_misfits(const struct profile *profile, const struct routine *routine,
                            swept_list list)
{
    size_t count = 0;
    VEC_EACH (location, routine->locations) {
        uint64_t address = profile->locations.items[*location].address;
        const struct swept *swept = sweep_find(list, address);
        count +=
            !swept || (swept->address != address && swept->address + swept->size != address + 1);
    }
    return count;
}

/* Decodes from `start` on, and keeps the instructions that begin in `kept`. */
static swept_list sweep(struct binary *binary, uint64_t start, struct extent kept, uint64_t end)
{
    swept_list list = {0};
    VEC(uint64_t) targets = {0};
    for (uint64_t address = start; address < kept.start + kept.size;) {
        struct decoded decoded = binary_decode(binary, address, end);
        if (!decoded.size)
            break;
        if (address >= kept.start)
            VEC_PUSH(list, (struct swept){address, decoded.size, false});
        if (address >= kept.start && decoded.reference == REFERS_BY_JUMP)
            VEC_PUSH(targets, decoded.target);
        address += decoded.size;
    }
    VEC_EACH (target, targets) {
        struct swept *swept = sweep_find(list, *target);
        if (swept)
            swept->is_jumped_to = true;
    }
    VEC_FREE(targets);
    return list;
}

swept_list sweep_routine(const struct profile *profile, const struct routine *routine)
{
    struct extent extent = routine->extent;
    if (routine->has_bounds)
        return sweep(routine->binary, extent.start, extent, extent.start + extent.size);
    struct extent kept = binary_code_around(routine->binary, extent, MARGIN);
    struct extent wide = binary_code_around(routine->binary, extent, MARGIN + LEAD);
    swept_list best = {0};
    size_t fewest = SIZE_MAX;
    for (uint64_t shift = 0; shift < MAX_INSTRUCTION_BYTES && fewest; shift++) {
        swept_list list = sweep(routine->binary, wide.start + shift, kept, wide.start + wide.size);
        size_t misfits = count_misfits(profile, routine, list);
        free(misfits < fewest ? best.items : list.items);
        if (misfits < fewest) {
            best = list;
            fewest = misfits;
        }
    }
    return best;
}
