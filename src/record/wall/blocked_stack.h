/* Walks the stack of a blocked thread in the live process. */
#pragma once

#include "record/remote/address_space.h"

struct blocked_walk {
    struct walk walk; /* the caller sets its `frames` and `capacity`, and reads its `count` */
    enum walk_end end;
};

/* The thread may wake meanwhile, which the caller must check. False if its memory may not be read.
 */
bool blocked_stack_walk(struct address_space *space, pid_t tid,
                        const struct unwind_registers *registers, struct blocked_walk *result);
