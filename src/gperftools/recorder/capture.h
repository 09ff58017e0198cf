/* A session with one source: perf events, or the agent. The agent reports to one session at a
 * time, so with timers the two profiles share a capture. */
#pragma once

#include "gperftools/recorder/target.h"
#include "record/session/session.h"

struct capture {
    const struct target *target;
    struct session session;
    bool awaits_agent;
};

/* NULL while the capture is closed. */
static inline struct collector *capture_collector(const struct capture *capture)
{
    return capture->session.recording.collector;
}

/* With PROFILE_CPU_TIMER it serves the heap too: the library decides what the agent reports. */
bool capture_open(struct capture *capture, enum profile_cpu_source cpu, uint32_t hz,
                  struct error *error);

/* Call once the library has its answer. Lets the agent in, if it is yet to come. */
void capture_admit(struct capture *capture);

/* False if it has had to stop recording. */
bool capture_is_whole(const struct capture *capture, struct error *error);

/* How long a profile may wait for names that are still being read. */
#define CAPTURE_PATIENCE_NS 20000000000u

/* Ends the collector's work, with the image taken to have ended. Snapshots can still be
 * completed, until capture_free. */
void capture_finish(struct capture *capture, struct snapshot *last);
void capture_free(struct capture *capture);

/* Both of those, with no profile. Does nothing if it is closed. */
void capture_close(struct capture *capture);
