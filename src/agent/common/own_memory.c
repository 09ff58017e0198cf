#include "agent/common/own_memory.h"

#include "agent/common/memory.h"
#include "wire/event.h"

#include <sys/param.h>

enum {
    CACHE_LINE = 64,
    REGION_STEP = 64 << 10,
    FIRST_REGION = 192 << 10, /* all that one thread with shallow stacks will need */
    GROWTH_DIVISOR = 8,       /* so at most about an eighth is spare */
    LEAST_GROWTH = 512 << 10,
    MAX_REGIONS = 256,
    LARGE_REGION = 1 << 20,
};

_Atomic int own_memory_error;
_Atomic bool own_memory_gets_locked;

static struct {
    _Atomic uint64_t place; /* a wire_region, or 0 */
    _Atomic size_t used;    /* may pass the end */
} regions[MAX_REGIONS];
static _Atomic uint32_t current;
static _Atomic size_t total_bytes;

void own_memory_unlock(uintptr_t start, size_t size)
{
    if (own_memory_gets_locked)
        SYSTEM_CALL(SYS_munlock, start, size);
}

/* MAP_NORESERVE keeps it from merging with the program's mappings. */
static uint64_t map_region(size_t size)
{
    size = roundup(size, REGION_STEP);
    long start = SYSTEM_CALL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start < 0) {
        own_memory_error = (int)-start;
        return 0;
    }
    own_memory_unlock((uintptr_t)start, size);
    if (size >= LARGE_REGION)
        SYSTEM_CALL(SYS_madvise, start, size, MADV_NOHUGEPAGE);
    return wire_region((uint64_t)start, size);
}

/* Several threads may try at once. */
static bool add_region(uint32_t index, size_t needed)
{
    size_t ample = index ? MAX(total_bytes / GROWTH_DIVISOR, LEAST_GROWTH) : FIRST_REGION;
    uint64_t place = ample > needed ? map_region(ample) : 0, none = 0;
    if (!place && !(place = map_region(needed)))
        return false;
    if (atomic_compare_exchange_strong(&regions[index].place, &none, place))
        total_bytes += wire_region_size(place);
    else
        SYSTEM_CALL(SYS_munmap, wire_region_start(place), wire_region_size(place));
    return true;
}

void *own_memory_take(size_t size)
{
    size = roundup(size, CACHE_LINE);
    for (uint32_t index; (index = current) < MAX_REGIONS;) {
        if (!regions[index].place && !add_region(index, size))
            return NULL;
        uint64_t place = regions[index].place;
        size_t offset = atomic_fetch_add(&regions[index].used, size);
        if (offset + size <= wire_region_size(place))
            return (void *)(wire_region_start(place) + offset);
        atomic_compare_exchange_strong(&current, &index, index + 1);
    }
    return NULL;
}

uint64_t own_memory_region(uint32_t index)
{
    return index < MAX_REGIONS ? regions[index].place : 0;
}
