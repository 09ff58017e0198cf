/* Adds up the RSS and CPU time of processes, which are read one by one, for the timeline. */
#pragma once

#include "base/map.h"
#include "record/timeline/timeline.h"

#include <sys/types.h>

struct process_usage {
    uint64_t rss, max_rss, cpu_ns;
};

/* False if the process is gone. */
bool process_usage_read(pid_t pid, struct process_usage *usage);

/* Start with `start_ns` set. */
struct tree_usage {
    uint64_t start_ns;    /* of the recording, on CLOCK_MONOTONIC */
    struct map processes; /* pid → struct process_usage *, as last read */
    uint64_t rss, cpu_ns;
    uint64_t spikes; /* above `rss`, that came and went since the last reading */
    usage_series series;
};

void tree_usage_update(struct tree_usage *tree, pid_t pid, struct process_usage usage);

/* A process's CPU time goes on through an exec, but its memory does not. */
void tree_usage_end(struct tree_usage *tree, pid_t pid, bool by_exec);

/* Adds the present sums to the series. */
void tree_usage_add_reading(struct tree_usage *tree);

void tree_usage_free(struct tree_usage *tree);
