/* What the agent and the recorder share to count calls.
 *
 * A point is an instruction at which threads count: a function's first, or a jump to one. Each
 * thread has a counter for each point and return address. Counters lie in slots of the shared file,
 * in place of a ring's bytes, so they outlast a SIGKILL. An event tells what each one stands for.
 */
#pragma once

#include "wire/patch/trampoline.h"

struct count_patch {
    struct patch patch;
    bool counts_entry;
    uint8_t counted_jumps;  /* a bit for each step */
    uint8_t computed_jumps; /* those of them that are counted by target too */
};

/* A point is named by an address that is like a return address: one less lies in its instruction.
 * The two differ, since a function may begin with a jump. */
static inline uint64_t entry_point(uint64_t address)
{
    return address + 1;
}

static inline uint64_t jump_point(uint64_t address)
{
    return address + 2;
}

enum { SLOT_COUNTERS = 992, PAGE_PATCHES = 140 };

/* A part of a module's plan. The agent names a slot for it, and asks for one page after another. */
struct count_page {
    uint32_t patch_count, trampoline_count; /* of the whole plan */
    struct count_patch patches[PAGE_PATCHES];
};

struct wire_counter {
    uint64_t owner; /* the thread's counters together, until a WIRE_COUNTERS_END */
    uint32_t slot, index;
    uint64_t point, return_address;
    uint64_t called; /* by the instruction before that address, if it is always the same; or 0 */
    uint64_t target; /* of a computed jump */
};
