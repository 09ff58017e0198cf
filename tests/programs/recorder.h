#pragma once

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It is the third number of the agent's ticket. */
static inline pid_t recorder_pid(void)
{
    const char *ticket = getenv("CAIRN_RECORDING");
    char digits[17];
    if (!ticket || sscanf(ticket, "%*32s%16s", digits) != 1)
        abort();
    return (pid_t)strtol(digits, NULL, 16);
}

static inline int has_stopped(const char *path)
{
    char text[512] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 1;
    int is_stopped = !fgets(text, sizeof text, file) || strstr(text, ") T ");
    fclose(file);
    return is_stopped;
}

/* Its threads go on for a while after the signal has been sent. */
static inline void stop_recorder(void)
{
    char pattern[64];
    glob_t threads;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", recorder_pid());
    kill(recorder_pid(), SIGSTOP);
    if (glob(pattern, 0, NULL, &threads))
        abort();
    for (size_t i = 0; i < threads.gl_pathc; i++)
        while (!has_stopped(threads.gl_pathv[i]))
            usleep(1000);
    globfree(&threads);
}
