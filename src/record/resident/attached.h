/* The RSS of the processes of `cairn record -p`, and of any that have no agent. The kernel's
 * highest RSS and its CPU time cover a process's whole life, and here are cut down to the
 * recording's time. Any thread may call these. A zeroed one is empty. */
#pragma once

#include "os/procfs.h"
#include "record/resident/tree_usage.h"

#include <pthread.h>

struct attached_processes {
    pthread_mutex_t lock;
    struct map by_pid; /* struct attached_process * */
};

/* One that was there first, which is read at once; and one that has started since. */
void attached_add_earlier(struct attached_processes *all, pid_t pid);
void attached_add_later(struct attached_processes *all, pid_t pid);

/* For a later one that has turned out to have an agent. */
void attached_forget_later(struct attached_processes *all, pid_t pid);

/* Those that have not been found gone. The caller frees the list. */
number_list attached_list(struct attached_processes *all);

/* As process_usage_read, for any process. */
bool attached_read_usage(struct attached_processes *all, pid_t pid, struct process_usage *usage);

/* The anonymous memory that was resident at the start; 0 if the process is no earlier one. */
uint64_t attached_earlier_bytes(struct attached_processes *all, pid_t pid);

/* Completes the profile's rows of these processes. */
void attached_describe(struct attached_processes *all, struct profile *profile);

void attached_free(struct attached_processes *all);
