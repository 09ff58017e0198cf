/* The recorder's main thread while the program runs: it lets agents in, and reaps the program and
 * the descendants that outlive it. See job.h. */
#pragma once

#include "record/common/channel.h"
#include "record/target/launch.h"
#include "record/target/relay.h"

struct supervisor {
    struct inherited_signals inherited;
    struct relay_inputs relay_inputs;
    struct shell_job *job;
    int signals; /* a signalfd */
    pid_t relay; /* 0 once it has ended */
    bool was_relay_killed;

    uint64_t forked_rss; /* at most what the program had between the fork and its exec */
    uint64_t orphans_cpu_ns;
    bool left_descendants;

    bool is_waiting;     /* for descendants, and the user has been told */
    bool has_given_up;   /* that wait, because of a signal */
    bool is_interrupted; /* the signal was SIGINT */
};

/* Leaves this process behind as the front, and returns in the recorder. Blocks all signals, for the
 * threads that follow too. `last_argument` is as in struct relay_inputs. */
bool supervisor_prepare(struct supervisor *supervisor, char *last_argument, struct error *error);

/* For launch_program: like fork, for the process that is to be the relay. */
pid_t supervisor_fork(struct supervisor *supervisor, const struct channel *channel);

/* Returns true when the recording is over, or false at `deadline_ns` (CLOCK_MONOTONIC, or 0 for
 * none), after which it can be called again. `on_waiting` is called once if descendants keep the
 * recording going. */
bool supervisor_run(struct supervisor *supervisor, struct channel *channel, bool follows_children,
                    uint64_t deadline_ns, void (*on_waiting)(void));

/* By the kernel's count, of the program and the descendants that have ended. */
uint64_t supervisor_cpu_ns(const struct supervisor *supervisor);

/* Of the program and the descendants that it waited for; 0 if it may be from before the exec. */
uint64_t supervisor_max_rss(const struct supervisor *supervisor);

/* The signal that the recorder must die of once it has saved the profile, or 0. `was_interrupted`
 * says that SIGINT came during the saving. */
int supervisor_ending_signal(const struct supervisor *supervisor, bool was_interrupted);

/* From here on, the front ends as the recorder does. */
void supervisor_close(struct supervisor *supervisor);
