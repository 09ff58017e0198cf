/* One look at one thread: finds where it is, and books its time since the last.
 * Time on a CPU is booked only if no CPU samples stand for it. */
#pragma once

#include "record/wall/census.h"

struct look {
    struct census *census;
    struct census_process *process;
    struct census_thread *thread;
};

/* False if it is gone. */
bool look_at_thread(const struct look *look);

/* Without looking, takes it to have gone on as it was until then. */
void look_back(const struct look *look, uint64_t time_ns);

/* Adds to the thread's track. `busy_ns` is its time on a CPU since the last note. */
void look_note(const struct look *look, enum profile_activity activity, uint64_t time_ns,
               uint64_t busy_ns);
