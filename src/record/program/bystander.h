/* The main thread's work while it records a process that is not its child. */
#pragma once

#include "record/control/server.h"
#include "record/system/channel.h"

/* Blocks the signals that bystander_wait takes, for the threads that follow too. */
void bystander_prepare(void);

/* Lets agents in. Returns true when the process of `pidfd` (or -1) has ended, and false at
 * `deadline_ns` (CLOCK_MONOTONIC, or 0 for none) or at SIGINT, SIGTERM or SIGHUP. `only_pid` is as
 * for channel_admit. */
bool bystander_wait(int pidfd, struct channel *channel, pid_t only_pid, struct control *control,
                    uint64_t deadline_ns);

/* The wait status of a process that has ended. The kernel tells it since Linux 6.15, once the
 * parent has reaped the process, for which this waits a moment. */
bool bystander_read_status(int pidfd, int *wait_status);
