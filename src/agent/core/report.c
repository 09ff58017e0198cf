#include "agent/core/report.h"

#include "agent/common/own_memory.h"
#include "agent/common/probe.h"
#include "agent/common/side_stack.h"
#include "agent/core/announce.h"
#include "agent/core/headroom.h"
#include "agent/core/stack_reader.h"

static void set_registers(struct unwind_registers *registers, struct caller caller)
{
    registers->value[UNWIND_PC] = stack_word(caller_slot(caller));
    registers->value[UNWIND_SP] = caller.sp;
    registers->value[UNWIND_FP] = caller.fp;
    registers->known = UNWIND_ESSENTIAL | UNWIND_BIT(UNWIND_FP);
}

static enum walk_end walk_from(struct walk *walk, struct caller caller,
                               struct unwind_registers *registers)
{
    set_registers(registers, caller);
    enum walk_end end =
        walk->every_register ? WALK_REGISTER_LOST : walk_stack(walk, registers, false);
    if (end != WALK_REGISTER_LOST)
        return end;
    walk->every_register = true;
    walk->first_sp = caller.sp;
    unwind_capture(registers);
    return walk_stack(walk, registers, true);
}

struct hook_call {
    struct thread *thread;
    struct caller caller;
};

static void walk_aside(void *argument)
{
    struct thread *thread = ((struct hook_call *)argument)->thread;
    struct caller caller = ((struct hook_call *)argument)->caller;
    struct stack_reader reader = {.probed_page = caller_slot(caller) & -(uintptr_t)SMALLEST_PAGE};
    struct walk walk = stack_reader_begin(&reader, thread, caller.sp);
    size_t limit = thread->plain.limit;
    struct unwind_registers last;
    enum walk_end end;
    do {
        walk.capacity = walk.capacity < limit ? walk.capacity : limit;
        end = walk_from(&walk, caller, &last);
    } while (end == WALK_TOO_DEEP && walk.capacity < limit && stack_reader_deepen(&walk, thread));
    depth_budget_end_walk(&thread->depth_budget, &walk, end, caller.sp, last.value[UNWIND_SP]);
    if (end == WALK_ROOT && !last.value[UNWIND_PC])
        thread->plain.null_root = walk.frames[walk.count - 1];
    walk.count = walk_kept_count(&walk, end);
    if (end != WALK_ROOT)
        walk.frames[walk.count++] = WIRE_TRUNCATED;
    kept_stack_replace(&thread->stack, walk.frames, walk.count);
}

static NOINLINE void begin_plain_walk(struct thread *thread, struct caller caller)
{
    struct plain_walk *plain = &thread->plain;
    plain->reader =
        (struct stack_reader){.probed_page = caller_slot(caller) & -(uintptr_t)SMALLEST_PAGE};
    plain->walk = stack_reader_begin(&plain->reader, thread, caller.sp);
    plain->limit = depth_budget_begin_walk(&thread->depth_budget, caller.sp);
    if (plain->walk.capacity > plain->limit)
        plain->walk.capacity = plain->limit;
    set_registers(&plain->registers, caller);
}

/* For coroutines, signal handlers, and whatever else the quick walk turns down. A side stack costs
 * many times as much as the plain walk, which is all that most coroutines need. */
static NOINLINE void walk_generally(struct thread *thread, struct caller caller)
{
    struct hook_call call = {thread, caller};
    struct plain_walk *plain = &thread->plain;
    begin_plain_walk(thread, caller);
    if (!walk_plainly(&plain->walk, &plain->registers, plain->null_root, &plain->end) ||
        (plain->end == WALK_TOO_DEEP && plain->limit != WALK_CUT_DEPTH)) {
        side_stack_run(walk_aside, &call);
        return;
    }
    if (plain->walk.count > DEPTH_FREE)
        depth_budget_pay(&thread->depth_budget, plain->walk.count, plain->walk.count);
    if (plain->end != WALK_ROOT)
        plain->walk.frames[plain->walk.count++] = WIRE_TRUNCATED;
    kept_stack_replace(&thread->stack, plain->walk.frames, plain->walk.count);
}

/* For a deep stack that the quick walk has found. If that fails, the stack is gone. */
static NOINLINE bool pay_for_depth(struct thread *thread)
{
    struct kept_stack *stack = &thread->stack;
    if (depth_budget_pay(&thread->depth_budget, stack->depth, stack->depth - stack->shared))
        return true;
    kept_stack_forget(stack);
    return false;
}

/* Room for them goes only to the threads that have been found busy enough for a large ring. */
static NOINLINE void learn_stack(struct thread *thread, uint32_t guess)
{
    struct known_stacks *known = &thread->known;
    if (!known->store && ring_buffer(&thread->writer)) {
        known->store = own_memory_take(sizeof *known->store);
        announce_memory(thread);
    }
    if (known->store && known_stacks_learn(known, guess, &thread->stack))
        send_event(thread, WIRE_REMEMBER, known_slot(guess));
}

/* Returns whether the quick walk did it. */
ALWAYS_INLINE bool walk_and_send(struct thread *thread, struct caller caller, enum wire_kind kind,
                                 uintptr_t disguised, size_t size)
{
    struct range own = thread->own_stack;
    bool is_kept = range_holds(own, caller.sp) && LIKELY(!thread->depth_budget.cut_walks) &&
                   kept_stack_walk(&thread->stack, &thread->rules, caller, own.start + own.size) &&
                   (LIKELY(thread->stack.depth <= DEPTH_FREE) || pay_for_depth(thread));
    if (UNLIKELY(!is_kept))
        walk_generally(thread, caller);
#ifdef CAIRN_CHECK_STACKS
    check_stack(thread->stack.frames, thread->stack.depth, caller, kind);
#endif
    send_call(thread, kind, disguise(disguised), size);
    return is_kept;
}

/* A thread forgets its known stacks whenever its mode changes, so only this needs to test it. */
NOINLINE uintptr_t report_unknown_allocation(struct caller caller, uintptr_t block, size_t size,
                                             struct thread *thread, uint32_t guess)
{
    uintptr_t disguised = disguise(block);
    if (LIKELY(thread->heap_mode == HEAP_EXACT) &&
        walk_and_send(thread, caller, WIRE_ALLOCATE, disguised, size) &&
        UNLIKELY(known_stacks_count_miss(&thread->known)))
        learn_stack(thread, guess);
    thread_leave(thread);
    return disguise(disguised);
}

uintptr_t report_stamped_allocation(struct thread *thread, unsigned slot, uintptr_t block,
                                    size_t size)
{
    uintptr_t disguised = disguise(block);
    struct wire_known_call *call;
    if (send_reserve(thread, sizeof *call)) {
        call = stamper_begin_stamped(&thread->stamper, &thread->writer, WIRE_ALLOCATE_KNOWN,
                                     disguise(disguised));
        call->size_and_stack = size << WIRE_KNOWN_BITS | slot;
        ring_commit(&thread->writer, sizeof *call);
    }
    thread_leave(thread);
    return disguise(disguised);
}

uintptr_t report_stamped_free(struct thread *thread, uintptr_t block)
{
    uintptr_t disguised = disguise(block);
    if (send_reserve(thread, sizeof(struct wire_event))) {
        stamper_begin_stamped(&thread->stamper, &thread->writer, WIRE_FREE, disguise(disguised));
        ring_commit(&thread->writer, sizeof(struct wire_event));
    }
    thread_leave(thread);
    return disguise(disguised);
}

uintptr_t report_allocation(struct caller caller, uintptr_t block, size_t size)
{
    uintptr_t disguised = disguise(block);
    struct thread *thread = thread_enter(caller);
    block = disguise(disguised);
    return LIKELY(thread) ? report_entered_allocation(thread, caller, block, size) : block;
}

uintptr_t report_free(struct caller caller, uintptr_t block)
{
    uintptr_t disguised = disguise(block);
    struct thread *thread = thread_enter(caller);
    block = disguise(disguised);
    return LIKELY(thread) ? report_stamped_free(thread, block) : block;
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
    walk_and_send(thread, caller, kind, disguise(address), size);
}

void report_call(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size)
{
    struct thread *thread = process.heap_mode ? headroom_enter(caller, HEADROOM_TO_ADD) : NULL;
    if (!thread)
        return;
    report_entered_call(thread, caller, kind, address, size);
    thread_leave(thread);
}

void report_range(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size)
{
    struct thread *thread = process.heap_mode ? headroom_enter(caller, HEADROOM_TO_RELEASE) : NULL;
    if (!thread)
        return;
    thread->stack.shared = thread->stack.depth;
    send_call(thread, kind, address, size);
    thread_leave(thread);
}
