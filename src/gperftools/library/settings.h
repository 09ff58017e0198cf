/* What the environment asks for. It is read once, as the program starts. */
#pragma once

#include "agent/common/agent.h"
#include "wire/mailbox.h"

/* CPUPROFILE or HEAPPROFILE. */
struct output_setting {
    const char *variable, *pid_variable, *signal_variable;
    const char *profile_kind, *start_function; /* as gperftools names them */
    char name[PATH_MAX];                       /* empty if it is not set; with a cluster's suffix */
    bool adds_pid;
    const char *signal; /* as given, or NULL */
};

enum { MAX_RECORDER_VARIABLES = 32 };

extern HIDDEN struct settings {
    struct output_setting cpu, heap;
    uint32_t hz;
    struct mail_intervals intervals;
    bool removes_old_dumps;
    uint32_t notes;
    bool is_under_record;   /* `cairn record` has its own agent in this process */
    char library[PATH_MAX]; /* this one's absolute path */
    const char *recorder_environment[MAX_RECORDER_VARIABLES + 1];
} settings;

/* Does nothing the second time. */
void settings_read(void);

/* Makes the programs that this one runs add their pids to the name. It allocates. */
void settings_mark_for_children(const struct output_setting *output);

/* Makes a relative path absolute. False if it does not fit, or the current folder is gone. */
bool path_make_absolute(char out[PATH_MAX], const char *path);
