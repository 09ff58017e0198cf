/* A small process that brings the agent into running processes, and takes it out again. It outlives
 * the recorder however that ends, so no thread is left in the middle of being stopped, and the
 * processes always leave the recording. */
#pragma once

#include "record/attach/agent_call.h"

struct attacher {
    pid_t pid;  /* 0 if it has not been started */
    int socket; /* polls as readable when there is an answer */
};

struct attacher_answer {
    bool has_succeeded;
    struct error error;
};

/* Call it before any thread is started. */
bool attacher_start(struct attacher *attacher, const char *agent_path, struct error *error);

/* One at a time. An order to leave is only noted for the end, and has no answer. The second is for
 * pending_jumps_write. */
void attacher_ask(const struct attacher *attacher, struct agent_order order);
void attacher_ask_to_patch(const struct attacher *attacher, pid_t pid, uint64_t first_list);
struct attacher_answer attacher_receive(const struct attacher *attacher);

/* Has those processes leave, with all that have joined and their descendants. */
void attacher_dismiss(const struct attacher *attacher);

/* Dismisses it if need be, and waits for it. False if a process could not be made to leave. */
bool attacher_finish(struct attacher *attacher);
