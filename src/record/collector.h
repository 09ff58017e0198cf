/* The draining thread, with the threads that work for it. Its stalls are the program's, so it only
 * drains: /proc, symbols and files are for the others. */
#pragma once

#include "record/drain/requests.h"
#include "record/namer.h"
#include "record/snapshot.h"
#include "record/system/channel.h"
#include "record/system/procfs.h"
#include "wire/event.h"

struct collector;

struct collector_inputs {
    struct clock clock;
    struct record_settings settings;
    struct channel *channel;
    const char *agent_path;           /* NULL if there is no agent */
    const struct wire_exec *program;  /* that was given it */
    const struct perf_events *events; /* or NULL */
    uint32_t pid;                     /* of the first process; 0 for the whole system */
    struct request_server server;
    number_list elders; /* the children that this process had before */
};

/* The channel and the events must outlast the collector. */
struct collector *collector_start(const struct collector_inputs *inputs);

/* The totals so far, and a name for the present instant. Any threads may call these two, but not
 * once collector_finish has begun. */
void collector_snapshot(struct collector *collector, struct snapshot *snapshot);
void collector_mark(struct collector *collector, const char *name);

/* Call before any agent reports its heap. The trigger must outlast the collector. Its callback
 * alone may take the snapshot, which is of that very event; there is none once no image is running.
 */
void collector_set_trigger(struct collector *collector, struct trigger *trigger);
bool collector_snapshot_at_trigger(struct collector *collector, struct snapshot *snapshot);

/* Applies every event written so far and ends the draining thread. `kernel_cpu_ns` is as in
 * struct snapshot_sources. */
void collector_finish(struct collector *collector, uint64_t kernel_cpu_ns,
                      struct snapshot *snapshot);

struct namer *collector_namer(const struct collector *collector);

void collector_free(struct collector *collector);
