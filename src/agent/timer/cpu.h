/* Finds out from a signal's context which system call has failed with EINTR, if any. The kernel has
 * overwritten the call's number on x86-64, and its first argument on AArch64. */
#pragma once

enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_TIMED,      /* restart_syscall goes on with it */
    WAIT_REPEATABLE, /* with the same arguments, into which the kernel has put the time left */
    WAIT_FROM_START, /* likewise, but any timeout begins again */
};

#if defined(__x86_64__)
#include "agent/timer/x86_64.h"
#else
#include "agent/timer/aarch64.h"
#endif
