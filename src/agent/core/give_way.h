/* Gives the rings' large buffers up for a call of the program's that found no memory. No event is
 * lost by that: busy threads only wait for the recorder more often, until there is room again. */
#pragma once

#include "agent/core/thread.h"

/* True if a call that failed to get so many bytes is worth another try, and then give_way_end must
 * follow that. */
bool give_way_begin(size_t size);
void give_way_end(void);

/* Runs a statement again if it has failed and the agent could make room. */
#define GIVE_WAY_IF(has_failed, size, statement)            \
    do {                                                    \
        if (UNLIKELY(has_failed) && give_way_begin(size)) { \
            statement;                                      \
            give_way_end();                                 \
        }                                                   \
    } while (0)

/* A thread's part in that, when it next enters its state. False if it has kept its buffer for now,
 * and so must come here again before its next event. */
bool give_way_if_asked(struct thread *thread);
