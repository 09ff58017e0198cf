/* Adds up the resident memory and CPU time of processes, which are read one by one. A page that
 * several share counts once: beside another, a process counts with its PSS. That is dear to read,
 * so between two readings it follows the process's anonymous memory, which is mostly its own. */
#pragma once

#include "base/map.h"
#include "record/timeline/timeline.h"

#include <sys/types.h>

struct process_usage {
    uint64_t rss, max_rss, cpu_ns;
    struct rss_parts parts;
};

/* False if the process is gone. */
bool process_usage_read(pid_t pid, struct process_usage *usage);

struct rss_share {
    pid_t pid;
    uint64_t bytes;
};

/* Start with `start_ns` set. */
struct tree_usage {
    uint64_t start_ns;    /* of the recording, on CLOCK_MONOTONIC */
    struct map processes; /* pid → struct tree_member * */
    uint64_t cpu_ns;
    struct rss_share spike; /* above that process's RSS, come and gone since the last reading */
    usage_series series;

    uint64_t next_pss_ns;
    uint64_t most_shareable; /* bytes that may have been shared, at any reading of PSS */

    uint64_t highest, highest_ns;
    VEC(struct rss_share) highest_shares;
};

/* `may_share_heap` is false for a process that is known to have begun with an exec. */
void tree_usage_update(struct tree_usage *tree, pid_t pid, struct process_usage usage,
                       bool may_share_heap);

/* A process's CPU time goes on through an exec, but its memory does not. */
void tree_usage_end(struct tree_usage *tree, pid_t pid, bool by_exec);

struct pss_reading {
    pid_t pid;
    struct rss_parts pss, rss;
    bool is_read;
};

/* The PSS of all processes, read at about one time. */
struct pss_round {
    VEC(struct pss_reading) readings;
    bool is_steady; /* so that no page has been counted twice */
    uint64_t cost_ns;
};

/* It has no readings unless one is due. `is_last_chance` says that a process is about to end. The
 * second step needs no lock, and the third frees the round. */
struct pss_round pss_round_plan(struct tree_usage *tree, bool is_last_chance);
void pss_round_read(struct pss_round *round);
void pss_round_apply(struct pss_round *round, struct tree_usage *tree);

/* Adds the present sums to the series. */
void tree_usage_add_reading(struct tree_usage *tree);

/* Gives the profile's processes their shares of the highest sum. */
void tree_usage_describe(const struct tree_usage *tree, struct profile *profile);

void tree_usage_free(struct tree_usage *tree);
