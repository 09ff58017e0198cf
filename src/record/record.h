/* Runs a program and writes its profile. */
#pragma once

#include "base/error.h"
#include "record/settings.h"

struct record_options {
    char *const *command; /* the end of the process's own argv */
    const char *output;   /* NULL: PROGRAM.PID.cairn */
    struct record_settings settings;
    bool may_use_timers;    /* if perf events are asked for and refused */
    uint64_t checkpoint_ns; /* 0: none */

    void (*on_waiting)(void);               /* for descendants that outlive the program */
    void (*on_finishing)(const char *task); /* at each step after the program's end */
};

struct recording {
    struct profile profile;
    char *path;
    int status; /* the program's, as a shell gives it; 126 or 127 if it could not run; else 125 */
};

/* Takes over the process: its signals stay blocked, and its descriptors but stderr are closed. On
 * success the caller frees the profile and the path. */
bool record_run(const struct record_options *options, struct recording *recording,
                struct error *error);
