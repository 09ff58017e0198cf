/* The main thread's work while it records a process that is not its child. */
#pragma once

#include "record/attach/attacher.h"
#include "record/common/channel.h"
#include "record/control/server.h"

/* Blocks the signals that attach_wait takes, for the threads that follow too. */
void attach_prepare(void);

/* Starts the attacher, and has the process load the agent, which stays idle. */
bool attach_load(struct attacher *attacher, const char *agent_path,
                 const struct record_settings *settings, struct error *error);

/* Has the processes join the recording, which must have begun. Fails if the first cannot;
 * `on_trouble` is told of any other. */
bool attach_join(const struct attacher *attacher, struct channel *channel, const number_list *pids,
                 void (*on_trouble)(const char *message), struct error *error);

/* Begins to take the agent out of the profile's processes, once the recording has ended. */
void attach_leave(const struct attacher *attacher, const struct profile *profile);

/* Lets agents in. Returns true when the process of `pidfd` (or -1) has ended, and false at
 * `deadline_ns` (CLOCK_MONOTONIC, or 0 for none) or at SIGINT, SIGTERM or SIGHUP. `only_pid` is as
 * for channel_admit. */
bool attach_wait(int pidfd, struct channel *channel, pid_t only_pid, struct control *control,
                 uint64_t deadline_ns);

/* The wait status of a process that has ended. The kernel tells it since Linux 6.15, once the
 * parent has reaped the process, for which this waits a moment. */
bool attach_read_status(int pidfd, int *wait_status);
