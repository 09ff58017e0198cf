/* One collector and its source: perf events, or the agent. The agent reports to one collector at a
 * time, so with timers the two profiles share a capture. */
#pragma once

#include "dropin_recorder/subject.h"
#include "record/ongoing.h"

struct capture {
    const struct subject *subject;
    struct collector *collector; /* NULL while it is closed */
    struct channel channel;
    struct perf_events events;
    bool awaits_agent;
    bool has_heap; /* the agent has begun to report it, and goes on as long as the capture */
};

bool capture_open_perf(struct capture *capture, uint32_t hz, struct error *error);

/* For the heap and timers alike: the library decides which of them the agent reports. */
bool capture_open_agent(struct capture *capture, uint32_t hz, struct error *error);

/* Call once the library has its answer. Lets the agent in, if it is yet to come. */
void capture_admit(struct capture *capture);

/* How long a profile may wait for names that are still being read. */
#define CAPTURE_PATIENCE_NS 20000000000u

/* Makes a snapshot into a profile, which the caller frees. From any thread. */
struct profile capture_complete(const struct capture *capture, struct snapshot *snapshot,
                                uint64_t patience_ns);

/* The profile so far. */
struct profile capture_profile(const struct capture *capture, uint64_t patience_ns);

/* Ends the collector's work, with the image taken to have ended. It can still complete snapshots,
 * until capture_free. */
void capture_finish(struct capture *capture, struct snapshot *last);
void capture_free(struct capture *capture);

/* Both of those, with no profile. Does nothing if it is closed. */
void capture_close(struct capture *capture);
