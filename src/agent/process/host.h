/* What the agent tells the library that it is linked into. That library defines `agent_host`, and
 * leaves out the functions that it does not need. */
#pragma once

#include "agent/common/agent.h"

#include <linux/filter.h>

extern HIDDEN const struct agent_host {
    void (*on_start)(char *const *environment);
    void (*before_exit)(void);

    /* While the first returns true, the others surround each exec of a program that exists. */
    bool (*watches_exec)(void);
    void (*before_exec)(void);
    void (*after_failed_exec)(void);

    /* The program is about to install a seccomp filter, or to enter the strict mode. */
    void (*before_filter)(const struct sock_fprog *filter);
    void (*before_strict_mode)(void);
} agent_host;
