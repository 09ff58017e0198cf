/* The main thread's work while the program runs: it lets agents in, passes signals on, stops when
 * the program is stopped, and reaps the program and the descendants that outlive it. */
#pragma once

#include "record/program/launch.h"
#include "record/program/witness.h"
#include "record/system/channel.h"
#include "record/system/procfs.h"

struct supervisor {
    struct inherited_signals inherited;
    struct witness witness;
    int signals; /* a signalfd */
    /* Children that the recorder had from the start, as a shell's `2> >(tee log)` leaves one. */
    number_list strangers;

    pid_t program;
    bool has_ended;
    int wait_status;
    uint64_t forked_rss;      /* at most what the program had between the fork and its exec */
    uint64_t program_max_rss; /* of it and the descendants that it waited for; 0 if below that */
    uint64_t cpu_ns;
    bool left_descendants;

    bool was_told_to_stop, was_told_to_end;
};

/* Blocks all signals, for the threads that follow too. */
bool supervisor_prepare(struct supervisor *supervisor, char *last_argument, struct error *error);

/* Returns when the recording is over. `on_waiting` is called once if descendants keep it going. */
void supervisor_run(struct supervisor *supervisor, struct channel *channel, pid_t program,
                    bool follows_children, void (*on_waiting)(void));

/* Afterwards: whether a signal such as Ctrl-C has come since the last call. */
bool supervisor_is_interrupted(struct supervisor *supervisor);

void supervisor_close(struct supervisor *supervisor);
