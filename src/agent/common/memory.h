/* The agent's own memory, which comes straight from the kernel. Safe in a signal handler. */
#pragma once

#include "wire/system.h"

#include <sys/mman.h>

static inline void *memory_map_with(void *address, size_t size, int flags)
{
    long result = SYSTEM_CALL(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return result < 0 ? NULL : (void *)result;
}

/* Zeroed, or NULL. */
static inline void *memory_map(size_t size)
{
    return memory_map_with(NULL, size, 0);
}

/* Likewise, where only a few pages will be touched. It stays apart from the program's mappings. */
static inline void *memory_map_sparse(size_t size)
{
    void *memory = memory_map_with(NULL, size, MAP_NORESERVE);
    if (memory)
        SYSTEM_CALL(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
    return memory;
}

/* Puts zeroed pages in the place of shared ones, for whoever still writes there. */
static inline void memory_detach(void *address, size_t size)
{
    memory_map_with(address, size, MAP_FIXED);
}
