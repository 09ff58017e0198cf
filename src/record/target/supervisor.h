/* The main thread's work while the program runs: it lets agents in, passes signals on, stops when
 * the program is stopped, and reaps the program and the descendants that outlive it. */
#pragma once

#include "os/procfs.h"
#include "record/common/channel.h"
#include "record/control/server.h"
#include "record/target/foreground.h"
#include "record/target/launch.h"
#include "record/target/sentinel.h"

struct supervisor {
    struct inherited_signals inherited;
    struct sentinel sentinel;
    struct foreground foreground;
    int signals;                   /* a signalfd */
    int parent;                    /* a pidfd of the recorder's, or -1 */
    number_list *earlier_children; /* the recorder's own, which are not waited for */

    pid_t program;
    bool has_ended;
    int wait_status;
    uint64_t forked_rss;      /* at most what the program had between the fork and its exec */
    uint64_t program_max_rss; /* of it and the descendants that it waited for; 0 if below that */
    uint64_t cpu_ns;
    bool left_descendants;

    int death_signal;    /* that the program has asked for with PR_SET_PDEATHSIG, or 0 */
    int stop_signal;     /* that last stopped the program */
    uint64_t stop_at_ns; /* when the recorder stops too, if the program is still stopped; or 0 */

    bool was_told_to_end; /* while the program ran */
    bool is_waiting;      /* for descendants, and the user has been told */
    bool has_given_up;    /* that wait, because of a signal */
    bool is_interrupted;  /* the signal was SIGINT */
};

/* Blocks all signals, for the threads that follow too. */
bool supervisor_prepare(struct supervisor *supervisor, number_list *earlier_children,
                        char *last_argument, struct error *error);

/* Returns true when the recording is over, or false at `deadline_ns` (CLOCK_MONOTONIC, or 0 for
 * none), after which it can be called again. `on_waiting` is called once if descendants keep the
 * recording going. `control` is NULL once it is closed. */
bool supervisor_run(struct supervisor *supervisor, struct channel *channel, struct control *control,
                    pid_t program, bool follows_children, uint64_t deadline_ns,
                    void (*on_waiting)(void));

/* The signal that the recorder must die of once it has saved the profile, or 0. `was_interrupted`
 * says that SIGINT came during the saving. */
int supervisor_ending_signal(const struct supervisor *supervisor, bool was_interrupted);

void supervisor_close(struct supervisor *supervisor);
