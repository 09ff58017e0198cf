/* What the monitor's thread (monitor_thread.c) shares with its callers (monitor.c). */
#pragma once

#include "record/resident/attached.h"
#include "record/resident/bypass.h"
#include "record/resident/page_watch.h"
#include "record/resident/tree_usage.h"

struct thread_name {
    uint32_t tid;
    char name[16];
};

typedef VEC(struct thread_name) thread_names;

/* What the surveys of an image have shown. */
struct knowledge {
    struct residency residency;
    uint64_t others_near_peak; /* see survey_date_back */
    uint64_t surveyed_rss;     /* the highest */
};

struct watch {
    struct image *image; /* these two are for the draining thread alone */
    struct page_watch pages;
    pid_t pid;
    bool may_share_heap;
    bool is_leaving; /* between an ending and its end the pid may be another image's */
    bool wants_facts;
    uint64_t rss, wanted_ns; /* when it last wanted them */
    uint64_t next_breakdown_ns;
    struct knowledge known;
    struct bypass_evidence evidence;
    uint64_t polled_rss, polls;
    struct survey page_surveys[PAGE_MOMENTS]; /* that followed the counts; without strays */
    thread_names names;
};

struct task {
    uint64_t image_id;
    struct heap_facts facts;
    struct wire_ring *held; /* or NULL */
    uint64_t rss;           /* just before the facts, if not held */
    unsigned moments;       /* for which pages were counted with the facts, a bit each */
};

struct monitor {
    pthread_t thread;
    struct wire_control *control;
    _Atomic bool has_requests;
    bool takes_surveys; /* which need the heap's figures */
    struct map mapper_verdicts;
    uint64_t next_review_ns; /* these three are the draining thread's */
    struct page_budget page_budget;
    number_list unwatched; /* the processes without an agent at the latest review */
    unsigned small_breakdowns;
    struct attached_processes attached;
    _Atomic bool has_attached_agents;
    bool follows_tree; /* and not the whole system */

    pthread_mutex_t lock; /* for the rest; never held while reading /proc */
    pthread_cond_t changed, task_done;
    struct map watches; /* image id → struct watch * */
    VEC(struct task) tasks;
    uint64_t tasks_added, tasks_done;
    struct tree_usage usage;
    bool is_stopping;
};

static inline void release(struct wire_ring *ring)
{
    ring->wants_release = false;
    futex_wake(&ring->wants_release);
}

/* The thread's function, which is given the monitor. */
void *monitor_run(void *argument);
