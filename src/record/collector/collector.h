/* The draining thread, with the threads that work for it. Its stalls are the program's, so it only
 * drains: /proc, symbols and files are for the others. */
#pragma once

#include "os/procfs.h"
#include "record/code/symbolizer.h"
#include "record/common/channel.h"
#include "record/drain/requests.h"
#include "record/patch/plan_server.h"
#include "record/snapshot/snapshot.h"
#include "wire/event.h"

struct collector;

struct collector_inputs {
    struct clock clock;
    struct record_settings settings;
    struct channel *channel;
    const struct wire_exec *program;  /* that was given the agent; or NULL */
    const struct perf_events *events; /* or NULL */
    uint32_t pid;                     /* of the first process; 0 for the whole system */
    number_list attached; /* the processes of -p that were there before; must outlast it */
    struct plan_server plan_server;  /* with its plans for those; the collector takes it over */
    struct count_plans *count_plans; /* likewise; NULL unless calls are counted */
    struct request_server server;
    bool adopts_orphans; /* of the program, and has no other children but the relay */
};

/* How many threads collector_start takes. */
size_t collector_count_threads(const struct record_settings *settings);

/* If memory runs short, the collector abandons the channel and keeps its totals as they are. Its
 * snapshots then have a note that says so. The channel and the events must outlast the collector.
 */
struct collector *collector_start(const struct collector_inputs *inputs);

/* The totals so far; the same with `ends_interval`; and a name for the present instant. Any threads
 * may call these, but not once collector_finish has begun. */
void collector_snapshot(struct collector *collector, struct snapshot *snapshot);
void collector_end_interval(struct collector *collector, struct snapshot *snapshot);
void collector_mark(struct collector *collector, const char *name);

/* Counts the pages of the running processes first, where that is cheap enough. */
void collector_snapshot_with_pages(struct collector *collector, struct snapshot *snapshot);

/* Also scans them. If not one can be scanned, it still takes the snapshot, and
 * returns false. */
bool collector_snapshot_with_holders(struct collector *collector, struct snapshot *snapshot,
                                     struct error *error);

/* Whether the recording has --holders, so that a snapshot that someone keeps should have them. */
bool collector_finds_holders(const struct collector *collector);

/* Forgets all memory so far, and sets the trigger, which counts from then on and must outlast its
 * use; NULL ends that. Its callback alone may take the snapshot, which is of that very event; there
 * is none once no image is running.
 */
void collector_begin_heap(struct collector *collector, struct trigger *trigger);
bool collector_snapshot_at_trigger(struct collector *collector, struct snapshot *snapshot);

/* Applies every event written so far and ends the draining thread. `kernel_cpu_ns` is as in
 * struct snapshot_sources. */
void collector_finish(struct collector *collector, uint64_t kernel_cpu_ns,
                      struct snapshot *snapshot);

/* After collector_finish: a snapshot with the peaks of the last interval, or NULL if none had
 * ended. It has no names. */
const struct profile *collector_last_interval(const struct collector *collector);

bool collector_ran_out_of_memory(const struct collector *collector);

struct symbolizer *collector_symbolizer(const struct collector *collector);

void collector_free(struct collector *collector);
