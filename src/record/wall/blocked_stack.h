/* Walks the stack of a blocked thread in the live process. */
#pragma once

#include "os/remote_memory.h"
#include "record/remote/address_space.h"
#include "wire/cpu.h"

#include <elf.h>

struct blocked_walk {
    struct walk walk; /* the caller sets its `frames` and `capacity`, and reads its `count` */
    enum walk_end end;
    struct unwind_registers first, last; /* of the innermost frame, and of the last one reached */
};

/* The caller must check that the thread did not wake. False if its memory may not be read. */
bool blocked_stack_walk(struct address_space *space, pid_t tid,
                        const struct unwind_registers *registers, struct blocked_walk *result);

/* The search for a frame pointer reads x86-64 instructions. */
#define FRAME_SEARCH_KNOWS_PROCESSOR (PROCESSOR_ELF_MACHINE == EM_X86_64)

struct frame_search {
    struct address_space *space;
    const struct rule_source *rules;
    struct remote_words *stack;
    uint64_t return_address, sp; /* of the frame that needs it */
    bool (*leads_to_root)(void *context, uint64_t fp);
    void *context;
};

/* The frame pointer, or 0 if no candidate is convincing. */
uint64_t frame_search_run(const struct frame_search *search);
