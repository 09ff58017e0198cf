/* Turns an interruption into events. The caller has entered the thread. */
#pragma once

#include "agent/core/thread.h"
#include "unwind/walk.h"

#include <ucontext.h>

struct sample {
    uint64_t user_ns, kernel_ns;
    /* A handler may make it look as if the code at this address had called a function, as Go's does
     * to preempt it. The signal then comes before that function's first instruction. */
    uintptr_t diverted_from;
    bool is_late; /* the interrupted stack is not where the time went */
};

void sample_send(struct thread *thread, const ucontext_t *context, struct sample sample);

enum walk_end sample_walk_context(struct walk *walk, const ucontext_t *context);

/* Charges the time that a sample took to the stack that has just been sent, as overhead. */
void sample_send_own_cost(struct thread *thread, uint64_t nanoseconds);

/* Finds the code that the agent calls for its own ends. Call before the first sample. */
void sample_prepare(void);
