#pragma once

#include "agent/heap/thunks.h"
#include "wire/patch/entry_points.h"

/* For the libc of another namespace, which the agent's exports do not come before. */
extern HIDDEN const struct entry_points mapping_entry_points;
extern HIDDEN thunk_hook *const mapping_hooks[]; /* by their kinds */

/* In place of libc's syscall, for SYS_mmap, SYS_munmap, SYS_mremap and SYS_mprotect. */
long mapping_by_syscall(long number, long a, long b, long c, long d, long e, long f);
