/* One recording's sources and its collector. Every recorder is set up through this: that of
 * `cairn record`, whatever its target, and that of the gperftools drop-in. */
#pragma once

#include "record/collector/recording.h"

struct session {
    struct record_settings settings; /* with the source of samples that could be had */
    bool lacks_threads;              /* for what is optional */
    number_list running; /* the processes to record that were there before, parents first */
    struct plan_server plan_server;  /* for them, until the session begins */
    struct count_plans *count_plans; /* likewise; NULL unless calls are counted */
    struct clock clock;
    struct channel channel;
    struct perf_events events;
    struct recording recording; /* its collector is NULL unless the session has begun */
};

/* Call resources_prepare before this. Opens the perf events that the settings ask for: so call it
 * before the program is started, and before any thread. Whether or not this and the next succeed,
 * the session must be closed. */
bool session_open(struct session *session, struct record_settings settings, enum perf_scope scope,
                  uint32_t pid, bool may_use_timers, struct error *error);

/* Starts the clock and opens the channel for agents. Call it in the process that records. */
bool session_listen(struct session *session, bool admits_children, struct error *error);

/* Gets what the collector needs, with more threads for the caller: `needed`, and `optional` beyond
 * those. Where threads are scarce it takes none that are optional, and does without wall time. */
bool session_reserve(struct session *session, size_t needed, size_t optional, struct error *error);

/* Starts the collector. This fills in the inputs' clock, settings, channel and events. */
void session_begin(struct session *session, struct collector_inputs inputs);

/* Stops recording and gives the totals. `kernel_cpu_ns` is as in struct snapshot_sources. Snapshots
 * can still be completed, until the session is closed. */
void session_end(struct session *session, uint64_t kernel_cpu_ns, struct snapshot *snapshot);

/* If it has begun, it must have ended. Closing it twice does no harm. */
void session_close(struct session *session);
