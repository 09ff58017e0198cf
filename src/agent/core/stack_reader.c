#include "agent/core/stack_reader.h"

#include "agent/common/own_memory.h"
#include "agent/common/probe.h"
#include "agent/core/announce.h"

enum { SPARE_WORDS = 8, GROWTH = 4 };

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

/* Less than would fit, so that the thread gets more room before its quick walks run out of it. */
static size_t frames_allowed(const struct kept_stack *stack)
{
    return stack->capacity == UNWIND_MAX_DEPTH ? UNWIND_MAX_DEPTH
                                               : (stack->capacity - SPARE_WORDS) / 2;
}

bool stack_reader_deepen(struct walk *walk, struct thread *thread)
{
    uint32_t capacity = thread->stack.capacity * GROWTH;
    void *memory =
        capacity <= UNWIND_MAX_DEPTH ? own_memory_take(kept_stack_bytes(capacity)) : NULL;
    if (!memory)
        return false;
    kept_stack_move(&thread->stack, memory, capacity);
    announce_memory(thread);
    walk->frames = thread->stack.scratch;
    walk->capacity = frames_allowed(&thread->stack);
    return true;
}

struct walk stack_reader_begin(struct stack_reader *reader, struct thread *thread, uintptr_t sp)
{
    if (range_holds(thread->own_stack, sp))
        reader->in_use = (struct range){sp, thread->own_stack.start + thread->own_stack.size - sp};
    return (struct walk){.rules = &thread->rules,
                         .memory = {stack_reader_read, reader},
                         .frames = thread->stack.scratch,
                         .capacity = frames_allowed(&thread->stack)};
}

bool stack_reader_finds_signal_return(uint64_t return_address)
{
    struct stack_reader reader = {0};
    return rule_is_signal_return(&(struct unwind_memory){stack_reader_read, &reader},
                                 return_address);
}

bool stack_reader_read_code(void *unused, uint64_t address, void *bytes, size_t size)
{
    (void)unused;
    uintptr_t page = address & -(uintptr_t)SMALLEST_PAGE;
    if (!page || !probe_is_readable(page))
        return false;
    memcpy(bytes, (const void *)address, size);
    return true;
}
