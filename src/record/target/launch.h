/* Starts the program with the agent in it. Call before any thread is started. */
#pragma once

#include "base/error.h"
#include "wire/event.h"
#include "wire/ticket.h"

#include <signal.h>

enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

/* How the recorder found its signals, which is how the program must find them. */
struct inherited_signals {
    sigset_t mask;
    struct sigaction on_child;
};

/* The agent's file; the caller frees the path. NULL on failure. */
char *launch_locate_agent(struct error *error);

/* A path by which the loader can preload the agent; the caller frees it. NULL on failure. */
char *launch_find_agent(struct error *error);

struct launch_steps {
    pid_t (*fork)(void *context);
    /* In that child. Calls `become`, which never returns, in a new process as vfork makes it. Exits
     * when that has ended, or at once with the error number as its status. */
    void (*run_parent)(void *context, void (*become)(void *), void *argument);
    /* Asked once the program's process exists, and before its exec. So the threads that it starts
     * leave no trace in the program. If it fails, the program is not run. */
    bool (*may_start)(void *context, struct error *error);
    void *context;
};

/* `agent_path` may be NULL. Describes what was started in `started`. On failure, sets `status` if
 * the program is to blame. */
bool launch_program(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                    const struct inherited_signals *signals, struct launch_steps steps,
                    struct wire_exec *started, int *status, struct error *error);

/* Fills in the program's path and, if there is an agent, whether it can take that. */
void launch_inspect(const char *name, const char *agent_path, struct wire_exec *program);

/* Fails, as launch_program would, if there is no such program. */
bool launch_check(const char *name, int *status, struct error *error);

/* Runs an inspected program in place of this one. It returns only on failure. */
void launch_here(char *const *command, const char *agent_path, const struct wire_ticket *ticket,
                 const struct wire_exec *program, int *status, struct error *error);
