/* Checked reads of the calling thread's stack, for the general walk. */
#pragma once

#include "agent/core/thread.h"

/* As struct unwind_memory wants it. */
bool stack_reader_read(void *context, uint64_t address, uint64_t *value);

/* A walk from `sp` that reads through `reader`, into the thread's scratch frames. */
struct walk stack_reader_begin(struct stack_reader *reader, struct thread *thread, uintptr_t sp);

/* After WALK_TOO_DEEP, off the program's stack: makes room for the walk to be tried again. False at
 * the greatest depth, or if there is no memory. */
bool stack_reader_deepen(struct walk *walk, struct thread *thread);

/* Whether RULE_SIGNAL_RETURN applies at this address of the process, which may be any number. */
bool stack_reader_finds_signal_return(uint64_t return_address);

/* As struct rule_source wants it. */
bool stack_reader_read_code(void *unused, uint64_t address, void *bytes, size_t size);
