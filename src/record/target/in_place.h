/* Turns this process into the program, with the recorder as a new process beside it. Whoever
 * started Cairn, such as a debugger or a service manager, is then the program's own parent. */
#pragma once

#include "record/cpu/events.h"
#include "record/target/launch.h"

struct in_place {
    pid_t program;
    int pidfd; /* of the program */
    int link;  /* between the two, until the program's exec */
    bool is_recorder;
};

/* Returns in both processes, like fork. The recorder has a session of its own, is not the program's
 * child, and has all signals blocked. `events` were opened here, and go on to serve the recorder.
 */
bool in_place_split(struct in_place *split, struct perf_events *events, struct error *error);

/* On the recorder's side: lets the program start, and returns whether it did. */
bool in_place_release(const struct in_place *split, const char *agent_path,
                      const struct wire_ticket *ticket, const struct wire_exec *program);

/* On the other. It returns only on failure, as launch_program does, and leaves the error empty if
 * the recorder has told its own. */
void in_place_become(const struct in_place *split, char *const *command, int *status,
                     struct error *error);
