/* What /proc/PID/task/TID says of a thread (proc(5)). Reading it neither stops nor wakes the
 * thread. Each function fails if the thread is gone. */
#pragma once

#include "os/procfs.h"
#include "unwind/cpu.h"

/* The scheduler's counts. The time slice or wait that is under way may not be in them yet. */
struct thread_times {
    uint64_t running_ns, runnable_ns;
    uint64_t turns; /* on a CPU, counted as each begins */
};

bool thread_read_times(struct thread_id id, struct thread_times *times);

static inline bool thread_has_run(struct thread_times before, struct thread_times after)
{
    return before.turns != after.turns || before.running_ns != after.running_ns;
}

enum thread_halt { HALT_NONE, HALT_FOUND, HALT_REFUSED };

/* Where a thread that is not runnable left user space. Of the registers, only the stack
 * pointer, the program counter and the call's arguments are known. */
enum thread_halt thread_read_halt(struct thread_id id, struct thread_call *call,
                                  struct unwind_registers *registers);

/* The processes that it has started or adopted, and not yet reaped. */
number_list thread_read_children(struct thread_id id);

/* Its number in its own pid namespace. */
uint32_t thread_inner_tid(struct thread_id id);
