#include "agent/stack_reader.h"

#include "agent/probe.h"

bool stack_reader_read(void *context, uint64_t address, uint64_t *value)
{
    struct stack_reader *reader = context;
    uintptr_t page = address & -(uintptr_t)SMALLEST_PAGE;
    if (address % sizeof *value || !page)
        return false;
    if (!range_holds(reader->in_use, address) && page != reader->probed_page) {
        if (!probe_is_readable(address))
            return false;
        reader->probed_page = page;
    }
    *value = stack_word(address);
    return true;
}

struct walk stack_reader_begin(struct stack_reader *reader, struct thread *thread, uintptr_t sp)
{
    if (range_holds(thread->own_stack, sp))
        reader->in_use = (struct range){sp, thread->own_stack.start + thread->own_stack.size - sp};
    return (struct walk){.rules = &thread->rules,
                         .memory = {stack_reader_read, reader},
                         .frames = thread->stack.scratch,
                         .capacity = UNWIND_MAX_DEPTH};
}

bool stack_reader_finds_signal_return(uint64_t return_address)
{
    struct stack_reader reader = {0};
    return rule_is_signal_return(&(struct unwind_memory){stack_reader_read, &reader},
                                 return_address);
}
