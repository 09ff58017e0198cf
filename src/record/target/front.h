/* The process that stands for the program towards whoever started the command. See job.h. */
#pragma once

#include "base/error.h"
#include "record/target/job.h"

/* Makes this process the front, and returns in a new one, the recorder. Call it with all signals
 * blocked, before any thread is started. Gives the relay's end of the socket as `link`. */
bool front_split(struct shell_job **job, int *link, struct error *error);
