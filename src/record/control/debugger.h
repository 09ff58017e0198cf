/* Measures how long a debugger keeps a process stopped, by looking at it now and then. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { DEBUGGER_LOOK_MS = 200 };

struct debugger_watch {
    pid_t pid;
    uint64_t stopped_at_ns; /* the last look, if it was stopped then; or 0 */
};

/* The time that it has been stopped since the last look that counted. */
uint64_t debugger_look(struct debugger_watch *watch);
