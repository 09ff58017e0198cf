/* The program's parent: it passes signals on in both directions, and keeps the front and the
 * program stopped or running together. See job.h. */
#pragma once

#include "record/target/job.h"
#include "wire/control.h"

struct relay_inputs {
    struct shell_job *job;
    int link; /* to the front */
    const struct wire_control *control;
    /* The end of the command's own argv, which the relay wipes. Otherwise `pkill -f cairn` would
     * signal both it and the front, as if it meant the group. */
    char *last_argument;
};

/* Call in a new child of the recorder, with all signals blocked. It is the step `run_parent` of
 * launch_program. */
_Noreturn void relay_run(const struct relay_inputs *inputs, void (*become)(void *), void *argument);

/* For the recorder, with a signal that a stranger has sent to it. */
void relay_forward(pid_t relay, int signal);
