#include "agent/common/fork_wipe.h"

#include "agent/common/memory.h"

enum { MAX_REGIONS = 4 };

static struct region {
    _Atomic(void *) memory;
    _Atomic size_t size;
} regions[MAX_REGIONS];

bool fork_wipe_add(void *memory, size_t size)
{
    if (SYSTEM_CALL(SYS_madvise, memory, size, MADV_WIPEONFORK) == 0)
        return true;
    for (struct region *region = regions; region < regions + MAX_REGIONS; region++) {
        void *found = NULL;
        if (atomic_compare_exchange_strong(&region->memory, &found, memory) || found == memory) {
            region->size = size;
            return true;
        }
    }
    return false;
}

bool fork_wipe_is_by_hand(void)
{
    return regions[0].memory;
}

void fork_wipe_run(void)
{
    for (struct region *region = regions; region < regions + MAX_REGIONS; region++)
        if (region->size)
            memory_map_with(region->memory, region->size, MAP_FIXED | MAP_NORESERVE);
}
