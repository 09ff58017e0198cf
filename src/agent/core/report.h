/* What hooks call to report an event. Each is safe in a signal handler. */
#pragma once

#include "agent/core/send.h"

/* Turns an address into a word that is none, and back. A block's address that a callee saves would
 * stay on the program's stack, and could later make a lost block look reachable. */
ALWAYS_INLINE uintptr_t disguise(uintptr_t word)
{
    __asm__ volatile("" : "+r"(word)); /* or two calls would share the plain result */
    word = ~word;
    __asm__ volatile("" : "+r"(word));
    return word;
}

/* What reports a block returns it, so that a hook need not keep it in a register. */
uintptr_t report_allocation(struct caller caller, uintptr_t block, size_t size);
uintptr_t report_free(struct caller caller, uintptr_t block);

/* Any struct wire_event. */
void report_event(struct caller caller, enum wire_kind kind, uint64_t value);

/* Any struct wire_call, with the caller's stack or without one; if the heap is recorded. */
void report_call(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size);
void report_range(struct caller caller, enum wire_kind kind, uintptr_t address, size_t size);

/* As report_call, for a thread that has been entered. */
void report_entered_call(struct thread *thread, struct caller caller, enum wire_kind kind,
                         uintptr_t address, size_t size);

/* Only the checking agent has this: compares a stack, root first, with another unwinder's. */
void check_stack(const uint64_t *frames, size_t depth, struct caller caller, enum wire_kind kind);

/* These three leave the thread. `guess` is the one that failed. */
uintptr_t report_unknown_allocation(struct caller caller, uintptr_t block, size_t size,
                                    struct thread *thread, uint32_t guess);
uintptr_t report_stamped_allocation(struct thread *thread, unsigned slot, uintptr_t block,
                                    size_t size);
uintptr_t report_stamped_free(struct thread *thread, uintptr_t block);

ALWAYS_INLINE uintptr_t report_entered_allocation(struct thread *thread, struct caller caller,
                                                  uintptr_t block, size_t size)
{
    uint32_t guess = known_stacks_guess(&thread->known, caller);
    if (!known_stacks_holds(&thread->known, guess, caller))
        return report_unknown_allocation(caller, block, size, thread, guess);
#ifdef CAIRN_CHECK_STACKS
    uint64_t frames[KNOWN_MAX_WORDS];
    check_stack(frames, known_stacks_frames(&thread->known, guess, frames), caller, WIRE_ALLOCATE);
#endif
    if (UNLIKELY(!send_known_quickly(thread, known_slot(guess), block, size)))
        return report_stamped_allocation(thread, known_slot(guess), block, size);
    thread_leave(thread);
    return block;
}

/* As report_allocation, with the usual case in line. */
ALWAYS_INLINE uintptr_t report_allocation_quickly(struct caller caller, uintptr_t block,
                                                  size_t size)
{
    struct thread *thread = thread_try_enter(caller);
    return LIKELY(thread) ? report_entered_allocation(thread, caller, block, size)
                          : report_allocation(caller, block, size);
}

/* Likewise report_free, for a block of at most `bytes`. */
ALWAYS_INLINE uintptr_t report_free_quickly(struct caller caller, uintptr_t block, uint64_t bytes)
{
    struct thread *thread = thread_try_enter(caller);
    if (UNLIKELY(!thread))
        return report_free(caller, block);
    if (UNLIKELY(!send_free_quickly(thread, block, bytes)))
        return report_stamped_free(thread, block);
    thread_leave(thread);
    return block;
}
