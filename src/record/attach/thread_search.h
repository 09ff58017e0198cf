/* Looks for a thread at a safe point, and sends it on a call to the agent. A thread is held only
 * for as long as its stack takes to walk, and alone unless it attracts signals. */
#pragma once

#include "record/attach/borrow.h"
#include "record/remote/code_file.h"

/* What lasts from one search to the next. */
struct search_context {
    struct stacks stacks;
    struct code_files files;
    struct build_mark agent_mark;
    uint64_t planned_layout; /* of the process that the next is for */
    struct module_plan *own_malloc;
    pid_t last_idle_tid; /* borrowed for an earlier call; never a main thread */
};

/* On failure the process has not been changed. The deadline is by CLOCK_MONOTONIC. */
bool thread_search_run(struct search_context *context, pid_t pid, struct borrowed_call *call,
                       uint64_t deadline_ns, struct borrowed_thread *sent, struct error *error);
