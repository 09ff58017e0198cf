/* One step of the agent's life in a running process, from the search for a thread to the answer. */
#pragma once

#include "record/attach/thread_search.h"

struct agent_caller {
    struct search_context search;
    int file; /* a copy of the agent that any user can load, and none can change */
    const char *agent_path;
};

bool agent_caller_open(struct agent_caller *caller, const char *agent_path, struct error *error);

struct agent_order {
    enum attach_step step;
    pid_t pid;
    bool uses_timers;
    struct wire_ticket ticket; /* zeroed if there is no recording yet */
};

/* It gives up if no thread has been found by the deadline, which is by CLOCK_MONOTONIC. */
bool agent_call(struct agent_caller *caller, const struct agent_order *order, uint64_t deadline_ns,
                struct error *error);
