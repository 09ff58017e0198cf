/* Checked reads of the calling thread's stack, for the general walk. */
#pragma once

#include "agent/thread.h"
#include "unwind/walk.h"

enum { SMALLEST_PAGE = 4096 };

struct stack_reader {
    struct range in_use; /* of the thread's own stack */
    uintptr_t probed_page;
};

/* As struct unwind_memory wants it. */
bool stack_reader_read(void *context, uint64_t address, uint64_t *value);

/* A walk from `sp` that reads through `reader`, into the thread's scratch frames. */
struct walk stack_reader_begin(struct stack_reader *reader, struct thread *thread, uintptr_t sp);

/* Whether RULE_SIGNAL_RETURN applies at this address of the process, which may be any number. */
bool stack_reader_finds_signal_return(uint64_t return_address);
