#include "agent/report.h"

#include "agent/send.h"
#include "agent/stack_reader.h"

/* For coroutines, signal handlers, and whatever else the quick walk turns down. */
static __attribute__((noinline)) void walk_generally(struct thread *thread, struct caller caller)
{
    struct stack_reader reader = {.probed_page = (caller.sp - 8) & -(uintptr_t)SMALLEST_PAGE};
    struct walk walk = stack_reader_begin(&reader, thread, caller.sp);
    struct unwind_registers registers;
    registers.value[UNWIND_PC] = stack_word(caller.sp - 8);
    registers.value[UNWIND_SP] = caller.sp;
    registers.value[UNWIND_FP] = caller.fp;
    registers.known = 1u << UNWIND_PC | 1u << UNWIND_SP | 1u << UNWIND_FP;
    enum walk_end end = walk_stack(&walk, &registers, false);
    if (end == WALK_REGISTER_LOST) {
        walk.every_register = true;
        walk.first_sp = caller.sp;
        unwind_capture(&registers);
        end = walk_stack(&walk, &registers, true);
    }
    if (end != WALK_ROOT)
        walk.frames[walk.count++] = WIRE_TRUNCATED;
    kept_stack_replace(&thread->stack, walk.frames, walk.count);
}

ALWAYS_INLINE void report_with_stack(struct caller caller, enum wire_kind kind, uintptr_t address,
                                     size_t size)
{
    struct thread *thread = thread_enter(caller);
    if (UNLIKELY(!thread))
        return;
    struct range own = thread->own_stack;
    if (UNLIKELY(!range_holds(own, caller.sp) ||
                 !kept_stack_walk(&thread->stack, &thread->rules, caller.sp, caller.fp,
                                  own.start + own.size)))
        walk_generally(thread, caller);
#ifdef CAIRN_CHECK_STACKS
    check_stack(&thread->stack, caller, kind);
#endif
    send_call(thread, kind, address, size);
    thread_leave(thread);
}

ALWAYS_INLINE void report_plain(struct caller caller, enum wire_kind kind, uint64_t value)
{
    struct thread *thread = thread_enter(caller);
    if (UNLIKELY(!thread))
        return;
    send_event(thread, kind, value);
    thread_leave(thread);
}

void report_allocation(struct caller caller, uintptr_t block, size_t size)
{
    report_with_stack(caller, WIRE_ALLOCATE, block, size);
}

void report_call(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size)
{
    if (process.records_heap)
        report_with_stack(caller, kind, address, size);
}

void report_free(struct caller caller, uintptr_t block)
{
    report_plain(caller, WIRE_FREE, block);
}

void report_event(struct caller caller, enum wire_kind kind, uint64_t value)
{
    report_plain(caller, kind, value);
}

void report_range(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size)
{
    struct thread *thread = process.records_heap ? thread_enter(caller) : NULL;
    if (!thread)
        return;
    thread->stack.shared = thread->stack.depth;
    send_call(thread, kind, address, size);
    thread_leave(thread);
}
