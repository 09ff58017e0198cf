#include "agent/report.h"

#include "agent/headroom.h"
#include "agent/stack_reader.h"

/* For coroutines, signal handlers, and whatever else the quick walk turns down. */
static __attribute__((noinline)) void walk_generally(struct thread *thread, struct caller caller)
{
    struct stack_reader reader = {.probed_page = caller_slot(caller) & -(uintptr_t)SMALLEST_PAGE};
    struct walk walk = stack_reader_begin(&reader, thread, caller.sp);
    struct unwind_registers registers;
    registers.value[UNWIND_PC] = stack_word(caller_slot(caller));
    registers.value[UNWIND_SP] = caller.sp;
    registers.value[UNWIND_FP] = caller.fp;
    registers.known = UNWIND_ESSENTIAL | UNWIND_BIT(UNWIND_FP);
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

/* Returns whether the quick walk did it. */
ALWAYS_INLINE bool walk_and_send(struct thread *thread, struct caller caller, enum wire_kind kind,
                                 uintptr_t address, size_t size)
{
    struct range own = thread->own_stack;
    bool is_kept = range_holds(own, caller.sp) &&
                   kept_stack_walk(&thread->stack, &thread->rules, caller, own.start + own.size);
    if (UNLIKELY(!is_kept))
        walk_generally(thread, caller);
#ifdef CAIRN_CHECK_STACKS
    check_stack(thread->stack.frames, thread->stack.depth, caller, kind);
#endif
    send_call(thread, kind, address, size);
    return is_kept;
}

NOINLINE void report_unknown_allocation(struct caller caller, uintptr_t block, size_t size,
                                        struct thread *thread, unsigned slot)
{
    if (LIKELY(!atomic_load_explicit(&process.image->pauses, memory_order_relaxed)) &&
        walk_and_send(thread, caller, WIRE_ALLOCATE, block, size) &&
        UNLIKELY(known_stacks_count_miss(&thread->known)) &&
        known_stacks_learn(&thread->known, slot, &thread->stack))
        send_event(thread, WIRE_REMEMBER, slot);
    thread_leave(thread);
}

void report_allocation(struct caller caller, uintptr_t block, size_t size)
{
    struct thread *thread = thread_enter(caller);
    if (LIKELY(thread))
        report_entered_allocation(thread, caller, block, size);
}

void report_event(struct caller caller, enum wire_kind kind, uint64_t value)
{
    struct thread *thread = thread_enter(caller);
    if (UNLIKELY(!thread))
        return;
    send_event(thread, kind, value);
    thread_leave(thread);
}

void report_entered_call(struct thread *thread, struct caller caller, enum wire_kind kind,
                         uintptr_t address, size_t size)
{
    walk_and_send(thread, caller, kind, address, size);
}

void report_call(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size)
{
    struct thread *thread = process.records_heap ? headroom_enter(caller, HEADROOM_TO_ADD) : NULL;
    if (!thread)
        return;
    report_entered_call(thread, caller, kind, address, size);
    thread_leave(thread);
}

void report_range(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size)
{
    struct thread *thread =
        process.records_heap ? headroom_enter(caller, HEADROOM_TO_RELEASE) : NULL;
    if (!thread)
        return;
    thread->stack.shared = thread->stack.depth;
    send_call(thread, kind, address, size);
    thread_leave(thread);
}
