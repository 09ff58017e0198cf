/* The agent is built a second time, into the gperftools drop-in. There it starts idle, joins a
 * recorder when the program asks, may leave it and join another, and need not be the first library.
 */
#pragma once

#include "agent/agent.h"

#include <linux/filter.h>

#ifdef CAIRN_JOINS_LATE
enum { JOINS_LATE = true };
#else
enum { JOINS_LATE = false };
#endif

/* A function that only that library exports. Another agent forwards nothing to it. */
#define LATE_AGENT_MARK "cairn_gperftools_version"

/* The library defines the rest. */

/* Whether the calling process, and not one whose memory it borrows, has a profile to complete. */
bool late_is_profiling(void);
void late_before_exit(void);
void late_before_exec(void);
void late_after_failed_exec(void);

/* The program is about to install a seccomp filter, or to enter the strict mode. */
void late_before_filter(const struct sock_fprog *filter);
void late_before_strict_mode(void);

/* The stack of the calling thread, whose creation was not seen. Empty if unknown. */
struct range late_own_stack(void);
