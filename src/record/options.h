#pragma once

#include "record/companion.h"

/* What the user asked `cairn record` for. */
struct record_options {
    char *const *command; /* the end of the process's own argv; may be empty */
    uint32_t pid;         /* of a running process, instead of a command; or 0 */
    bool whole_system;    /* while the command runs, if there is one */
    bool in_place;        /* this process becomes the command */
    const char *output;   /* NULL: PROGRAM.PID.cairn */
    struct record_settings settings;
    bool may_use_timers;    /* if perf events are asked for and refused */
    uint64_t duration_ns;   /* 0: no limit */
    uint64_t checkpoint_ns; /* 0: none */
    struct record_companion companion;

    void (*on_attached)(void);               /* to what is running already */
    void (*on_waiting)(void);                /* for descendants that outlive the program */
    void (*on_trouble)(const char *message); /* that the recording outlives; from any thread */
    void (*on_finishing)(const char *task);  /* at each step after the end; NULL after the last */
    /* Unless NULL, makes a text from the final profile, on a thread of its own while that is saved.
     */
    char *(*describe)(const struct profile *profile, const char *path);
};
