/* Each thread's ring and kept stack, and the guard around them. */
#pragma once

#include "agent/process.h"
#include "agent/timer.h"
#include "unwind/known_stacks.h"
#include "wire/event.h"

/* A generation that no image has. A child that has not noticed its fork has 0. */
#define THREAD_NOT_READY UINT64_MAX

/* How a thread reads the clock. A bare read of the counter can run early, which matters only beside
 * another thread's events, and an ordered one takes twice as long. */
enum stamping { STAMP_UNORDERED, STAMP_ORDERED, STAMP_MONOTONIC };

struct thread {
    /* Which hook is using this state, or 0. A signal handler that finds it taken uses `inner`. */
    volatile uint64_t user;
    uint64_t generation; /* the image's, when this state was last made ready */
    struct ring_writer writer;
    enum stamping stamping;
    struct range own_stack; /* empty if unknown */
    struct rule_source rules;

    uint64_t image_id; /* that the ring belongs to */
    uint64_t pool;     /* that the ring last named, or 0 */
    uint32_t tid;
    bool has_begun; /* the ring has told whose it is */
    bool is_inner;
    struct thread *inner;
    uintptr_t interrupted_at; /* the innermost frame of the latest sample */

    /* The pool. */
    struct thread *next;
    _Atomic uint32_t left_by; /* the tid of an ending thread, after which it may be reused */

    /* From pthread_create to the new thread. */
    void *(*start)(void *);
    void *argument;
    bool blocks_timer_signal;

    struct known_stacks known;
    struct kept_stack stack;
    union wire_note note;      /* too large for a small stack */
    struct thread_timer timer; /* of the outermost state only */
};

extern HIDDEN _Thread_local struct self {
    struct thread *thread;
    volatile bool in_allocator;
} self;

/* Where a hook's return address ends, and enough of it to tell later whether it is still there. */
ALWAYS_INLINE uint64_t thread_user(struct caller caller)
{
    return (caller_slot(caller) + 8) | stack_word(caller_slot(caller)) << 48;
}

struct thread *thread_enter_slowly(struct caller caller);

/* As thread_enter, but calls nothing: NULL unless the state is free and ready as it is. */
ALWAYS_INLINE struct thread *thread_try_enter(struct caller caller)
{
    struct thread *thread = self.thread;
    if (UNLIKELY(!thread || thread->user))
        return NULL;
    thread->user = thread_user(caller);
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(thread->generation ==
               atomic_load_explicit(&process.image->generation, memory_order_acquire)))
        return thread;
    thread->user = 0;
    return NULL;
}

/* The calling thread's state, ready for events, until thread_leave. NULL if nothing is recorded. */
ALWAYS_INLINE struct thread *thread_enter(struct caller caller)
{
    struct thread *thread = thread_try_enter(caller);
    return LIKELY(thread) ? thread : thread_enter_slowly(caller);
}

ALWAYS_INLINE void thread_leave(struct thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->user = 0;
}

/* Once, before any thread gets a state. */
void thread_prepare(void);

/* Call on the main thread, while the agent starts. */
void thread_start_main(struct caller caller, struct range own_stack);

/* Whether events are wanted. In a forked child that has not noticed yet, begins its image. */
bool thread_is_recording(void);

/* Also announces that image. Does nothing more in a process that has noticed. */
void thread_notice_fork(void);

bool thread_wants_children(void);

/* Call before memory may become unreadable. A kept stack names words of frames that have returned,
 * and a program may put a guard page where those were. */
void thread_forget_stack_in(const void *address);

/* Gives a state from the pool to the calling thread, which has none. */
void thread_adopt(struct thread *thread);
