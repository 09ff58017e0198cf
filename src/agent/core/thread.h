/* Each thread's ring and kept stack, and the guard around them. */
#pragma once

#include "agent/core/process.h"
#include "unwind/depth_budget.h"
#include "unwind/known_stacks.h"
#include "unwind/walk.h"
#include "wire/stamper.h"

/* A generation that no image has. A child that has not noticed its fork has 0. */
#define THREAD_NOT_READY UINT64_MAX

/* A thread's CPU time in nanoseconds: exact, and as the kernel's tick has split it. */
struct cpu_clocks {
    uint64_t exact, ticked, ticked_user;
};

/* For agent/timer. */
struct thread_timer {
    _Atomic int id;     /* the kernel's plus one; 0 while there is none */
    _Atomic int signal; /* 0 before the thread begins, and after it ends */
    bool has_begun;
    bool has_warned;
    unsigned run;               /* of sampling, that `reported` belongs to */
    unsigned obstacles;         /* enum timer_obstacle */
    struct cpu_clocks reported; /* how far the recorder has been told */
    struct range stack;         /* empty until it is needed */
};

/* For stack_reader.h. */
struct stack_reader {
    struct range in_use; /* of the thread's own stack */
    uintptr_t probed_page;
};

struct thread {
    /* Which hook is using this state, or 0. A signal handler that finds it taken uses `inner`. */
    volatile uint64_t user;
    uint64_t generation; /* the image's, when this state was last made ready */
    struct ring_writer writer;
    struct stamper stamper;
    enum heap_mode heap_mode; /* of the recording that the ring belongs to; off during a pause */
    struct range own_stack;   /* empty if unknown */
    struct rule_source rules;

    struct views *views; /* that hold the ring */
    uint32_t slot;
    _Atomic bool is_shrinking;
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
    struct wire_thread_roots roots;
    int blocked_signal; /* the timers', if the program believes that it blocks it; or 0 */

    struct known_stacks known;
    struct kept_stack stack;
    struct plain_walk { /* here, to spare the program's stack */
        struct walk walk;
        struct stack_reader reader;
        struct unwind_registers registers;
        enum walk_end end;
        size_t limit;       /* on its frames, by the budget */
        uint64_t null_root; /* the latest root that returned to address 0 */
    } plain;
    struct depth_budget depth_budget;
    struct counters *counters;    /* of calls, like the next; or NULL */
    struct thread_timer timer;    /* of the outermost state only */
    union wire_metadata metadata; /* too large for a small stack */
};

extern HIDDEN _Thread_local struct self {
    struct thread *thread;
    volatile bool in_allocator;
    volatile bool is_moving; /* see struct wire_scan_layout */
} self;

/* Set once timers are in use. `forking` is the state that the thread had in the parent, or NULL. */
extern HIDDEN struct thread_callbacks {
    void (*after_fork)(const struct thread *forking);
    void (*before_end)(void);
    void (*after_discovery)(void); /* of a thread whose creation was not seen */
} thread_callbacks;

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

/* Notices the end of threads that the libc of another namespace starts, too. */
void thread_watch_libc(const struct link_map *module);

/* Whether events are wanted. In a forked child that has not noticed yet, begins its image. */
bool thread_is_recording(void);

/* Likewise notices a fork, and then announces the image and the calling thread if they are new.
 * That cannot wait for the first event: by then a child may have given up system calls. */
void thread_announce(void);

bool thread_wants_children(void);

/* Whether the caller is known to be near the end of its thread's stack, or on another. */
bool thread_may_lack_stack(void);

/* Call before memory may become unreadable. A kept stack names words of frames that have returned,
 * and a program may put a guard page where those were. */
void thread_forget_stack_in(const void *address);

/* Gives a state from the pool to the calling thread, which has none. */
void thread_adopt(struct thread *thread);
