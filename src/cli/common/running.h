/* What the commands that talk to a running recording share. */
#pragma once

#include "cli/common/arguments.h"
#include "control/client.h"

#define ABOUT_PID                                                                                \
    "\n\nPID is that of 'cairn record' or of any process that it records. Where several record " \
    "one process, name the recorder. Only the user who "                                         \
    "started the recording, or root, may ask."

/* Finds the recording that the first operand names. Returns an exit status. */
int running_find(struct remote *remote, const struct arguments *arguments, struct error *error);
