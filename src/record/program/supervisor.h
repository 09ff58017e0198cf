/* The main thread's work while the program runs: it lets agents in, passes signals on, stops when
 * the program is stopped, and reaps the program and the descendants that outlive it. */
#pragma once

#include "record/control/server.h"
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

/* Returns true when the recording is over, or false at `deadline_ns` (CLOCK_MONOTONIC, or 0 for
 * none), after which it can be called again. `on_waiting` is called once if descendants keep the
 * recording going. `control` is NULL once it is closed. */
bool supervisor_run(struct supervisor *supervisor, struct channel *channel, struct control *control,
                    pid_t program, bool follows_children, uint64_t deadline_ns,
                    void (*on_waiting)(void));

void supervisor_close(struct supervisor *supervisor);
