/* What every part of the agent shares.
 *
 * The agent is a guest: it starts no thread, keeps no descriptor, calls no malloc, takes no lock,
 * leaves errno alone and prints nothing. When something fails it counts the loss and goes on. */
#pragma once

#include "agent/common/cpu.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct range {
    uintptr_t start, size;
};

static inline bool range_holds(struct range range, uintptr_t address)
{
    return address - range.start < range.size;
}

#define RETURN_ADDRESS() ((uintptr_t)__builtin_return_address(0))

extern HIDDEN bool agent_started;

/* Makes the hooks pass their calls on. It runs as a constructor, or from a hook that comes sooner,
 * even before the agent is relocated. Once the loader has relocated every module, it also starts
 * the agent. It is defined in agent/join.c, and is the only call from the folders below up to
 * there.
 */
HIDDEN void agent_start(void);

/* Points at argc, followed by the arguments and the environment. `environ` may not be set yet. */
extern void *__libc_stack_end;

ALWAYS_INLINE void agent_ensure_started(void)
{
    if (UNLIKELY(!agent_started))
        agent_start();
}
