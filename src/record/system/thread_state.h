/* What /proc/PID/task/TID says of a thread (proc(5)). Reading it neither stops nor wakes the
 * thread. Each function fails if the thread is gone. */
#pragma once

#include "record/system/procfs.h"
#include "unwind/cpu.h"

struct thread_id {
    pid_t pid, tid;
};

/* The scheduler's counts. A turn under way, on a CPU or in its queue, may not be in the times yet.
 */
struct thread_times {
    uint64_t running_ns, runnable_ns;
    uint64_t turns; /* on a CPU, counted as each begins */
};

bool thread_read_times(struct thread_id id, struct thread_times *times);

struct thread_status {
    char name[16];
    char state;            /* as ps shows it */
    bool is_exiting;       /* or has exited; it may have no layout any more */
    uint32_t thread_count; /* of its process */
    uint64_t start_ticks;  /* since boot */
    uint64_t layout;       /* changes at an exec; 0 for a process that may not be inspected */
};

bool thread_read_status(struct thread_id id, struct thread_status *status);

enum thread_halt { HALT_NONE, HALT_FOUND, HALT_REFUSED };

/* Where a thread that is not runnable left user space. `call` is the system call's number, or -1.
 * Only the stack pointer, the program counter and the call's arguments are known. */
enum thread_halt thread_read_halt(struct thread_id id, long *call,
                                  struct unwind_registers *registers);

/* The processes that it has started or adopted, and not yet reaped. */
number_list thread_read_children(struct thread_id id);

/* Whether this kernel has the files for those two. */
bool thread_times_exist(void);
bool thread_children_exist(void);

/* Its number in its own pid namespace. */
uint32_t thread_inner_tid(struct thread_id id);
