/* One recording, from its sources to its file, whoever is being recorded. */
#pragma once

#include "record/asked_snapshots.h"
#include "record/checkpoint.h"
#include "record/control/server.h"
#include "record/options.h"

struct session {
    const struct record_options *options;
    struct record_settings settings; /* with the source of samples that could be had */
    struct clock clock;
    struct channel channel;
    struct perf_events events;
    char *agent_path;   /* NULL if no agent is needed */
    number_list elders; /* children from before the recording, such as a shell's `>(cat)` */

    struct ongoing ongoing;
    char *path;
    bool is_ordinary_file;
    struct checkpoints checkpoints;
    struct asked_snapshots asked;
    struct control *control;

    const struct profile *saved; /* while it is being written */
    char *description;           /* of that, by the options' function; or NULL */
};

/* Call before the program is started, and before any thread. */
bool session_open(struct session *session, const struct record_options *options,
                  struct error *error);

/* Call next, in the process that records. `subject` is the first process, unless that is to be a
 * child of this one; then it is 0. */
bool session_listen(struct session *session, uint32_t subject, struct error *error);

/* Starts the recorder's threads. `program` is what was given the agent; `name`, which must last,
 * and `pid` are those of the first process, or for the whole system "system" and 0. */
void session_begin(struct session *session, const struct wire_exec *program, const char *name,
                   uint32_t pid);

/* When it is to stop by itself (CLOCK_MONOTONIC); or 0. */
uint64_t session_deadline(const struct session *session);

/* Stops recording and gives the totals. `kernel_cpu_ns` is as in struct snapshot_sources. */
void session_end(struct session *session, uint64_t kernel_cpu_ns, struct snapshot *snapshot);

/* Names the snapshot's stacks, unless Ctrl-C cuts that short, and writes it. */
bool session_save(struct session *session, struct snapshot *snapshot, struct error *error);

void session_close(struct session *session);
