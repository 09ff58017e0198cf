/* The kernel does not give a blocked thread's frame pointer. Where no inner frame has saved it and
 * a frame needs it, as all do at -O0, it is looked for on the stack.
 *
 * Unused parts of a frame hold the remains of earlier calls, which lead to the root as well. So the
 * function's prologue says where to look first, and the call before each return address is checked.
 */
#pragma once

#include "record/remote/address_space.h"
#include "record/remote/memory.h"
#include "wire/cpu.h"

#include <elf.h>

/* It reads x86-64 instructions. */
#define FRAME_SEARCH_KNOWS_PROCESSOR (PROCESSOR_ELF_MACHINE == EM_X86_64)

struct frame_search {
    struct address_space *space;
    const struct rule_source *rules;
    struct remote_words *stack;
    uint64_t return_address, sp; /* of the frame that needs it */
    bool (*leads_to_root)(void *context, uint64_t fp);
    void *context;
};

/* 0 if there is none to be believed. */
uint64_t frame_search_run(const struct frame_search *search);
