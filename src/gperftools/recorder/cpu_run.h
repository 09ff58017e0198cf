/* One CPU profile, from its start to its stop. */
#pragma once

#include "gperftools/recorder/capture.h"
#include "gperftools/recorder/leases.h"

struct cpu_run {
    struct capture *capture; /* NULL while there is none */
    char *path;
    bool has_earlier;
    struct profile earlier; /* what a shared capture had recorded before */
    uint64_t start_cpu_ns;
    uint64_t checkpoint_ns, interval_ns; /* when the next is due, or 0; and the wait after that */
    struct leases leases;
};

/* Takes perf events where they are allowed, and otherwise the agent's timers. Writes the first
 * checkpoint. */
bool cpu_run_start(struct cpu_run *run, struct capture *perf, struct capture *agent,
                   const struct mail_request *request, struct error *error);

/* Writes the files, and gives the answer their figures. */
bool cpu_run_save(struct cpu_run *run, enum profile_ending ending, struct mail_answer *answer,
                  struct error *error);

/* Likewise, of a profile that goes on. */
bool cpu_run_flush(struct cpu_run *run, struct mail_answer *answer, struct error *error);

/* Writes a checkpoint if one is due, and lets readers in while the program lives. Returns when to
 * call again, or 0; call it also after a SIGIO. */
uint64_t cpu_run_catch_up(struct cpu_run *run);

/* Saves what it has without waiting for names, in case the recorder is killed. */
void cpu_run_checkpoint(struct cpu_run *run);

uint64_t cpu_run_count_samples(const struct cpu_run *run);

/* Gives the files to the readers that wait for them. Leaves the capture open. */
void cpu_run_end(struct cpu_run *run);
