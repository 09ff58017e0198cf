#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The stack being walked. `read` gives the 8 bytes at an address, or false if they are not there.
 */
struct unwind_memory {
    bool (*read)(void *context, uint64_t address, uint64_t *value);
    void *context;
};

static inline bool unwind_read(const struct unwind_memory *memory, uint64_t address,
                               uint64_t *value)
{
    return memory->read(memory->context, address, value);
}
