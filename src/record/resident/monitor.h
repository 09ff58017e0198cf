/* The thread that reads /proc for the running images: their RSS, its breakdown, their CPU time and
 * thread names. The draining thread calls these functions. They read /proc only to count pages. */
#pragma once

#include "os/procfs.h"
#include "record/heap/ledger.h"

/* With `follows_tree` it also reads the processes that have no agent. `start_ns` is the
 * recording's, on CLOCK_MONOTONIC. */
struct monitor *monitor_start(struct wire_control *control, bool takes_surveys, bool follows_tree,
                              uint64_t start_ns);
void monitor_stop(struct monitor *monitor);

/* Watches processes that were there before the recording, whether or not they get an agent. Call it
 * at the start. */
void monitor_attach(struct monitor *monitor, const number_list *pids, bool have_agents);

/* Reads their RSS now, and so does wait for /proc. */
void monitor_read_attached(struct monitor *monitor);

/* Completes their rows in a profile, and gives all rows their shares of the highest RSS. */
void monitor_describe_processes(struct monitor *monitor, struct profile *profile);

void monitor_watch(struct monitor *monitor, struct image *image);

/* Hands over the facts that the monitor has asked for since the last call. */
void monitor_supply(struct monitor *monitor, struct ledger *ledger);

/* Takes a last reading of an image that is about to exit or exec, then releases the ring's writer.
 * After an exec that failed, goes back to watching it. */
void monitor_take_last_reading(struct monitor *monitor, struct ledger *ledger, struct image *image,
                               struct wire_ring *ring);

/* For a thread that waits while its image's heap is at a new height. */
void monitor_notice_peak(struct monitor *monitor, struct ledger *ledger, const struct image *image);

/* Counts the pages of the running images, for the snapshot between these two. */
void monitor_begin_snapshot(struct monitor *monitor, struct ledger *ledger);
void monitor_end_snapshot(struct monitor *monitor);

/* What is known so far. Also gives the image's threads their latest names. */
struct residency monitor_read(struct monitor *monitor, struct image *image);

/* Gives the profile's points their RSS and CPU time. */
void monitor_add_usage(struct monitor *monitor, struct profile *profile);

void monitor_forget(struct monitor *monitor, const struct image *image);
