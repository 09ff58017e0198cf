#pragma once

#include "record/collector/recording.h"

struct record_options;

/* Something that works beside a recording, on its snapshots. All calls are on the main thread. */
struct session_extension {
    void *context;
    size_t thread_count; /* that `begin` takes with start_thread */
    /* Before the program starts. It must start no thread, and its descriptors must close on exec.
     */
    bool (*open)(void *context, const struct record_options *options, struct error *error);
    /* It may take snapshots from `begin` until `stop` returns. `path` is the final profile's. */
    void (*begin)(void *context, struct recording *recording, const char *path);
    void (*stop)(void *context);
    void (*finish)(void *context, const struct profile *whole);
};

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
    struct session_extension extension;

    void (*on_attached)(void);               /* to what is running already */
    void (*on_waiting)(void);                /* for descendants that outlive the program */
    void (*on_trouble)(const char *message); /* that the recording outlives; from any thread */
    void (*on_finishing)(const char *task);  /* at each step after the end; NULL after the last */
    /* Unless NULL, makes a text from the final profile, on a thread of its own while that is saved.
     */
    char *(*describe)(const struct profile *profile, const char *path);
};
