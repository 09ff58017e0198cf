#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Makes the stacks of later threads fit a limit on memory. */
void threads_fit_stacks(uint64_t memory_limit);
size_t threads_stack_bytes(void);

/* Starts or ends idle threads until `count` wait for start_thread, and returns how many do. They
 * keep the caller's signal mask. One thread calls this and start_thread. */
size_t threads_reserve(size_t count);

/* Takes a reserved thread, or else starts one. A failure ends the tool with one line and status
 * 125, so a recorder reserves all that it starts this way. The name has 15 characters at most. */
pthread_t start_thread(const char *name, void *(*run)(void *), void *argument);

/* For once a program runs, which may have used up the threads. Returns 0 or an error number. */
int try_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* How many this process may run on; at least 1. */
unsigned threads_count_cpus(void);

/* For a thread that others wait for, and that works in short bursts: since Linux 6.12 it then gets
 * a busy CPU as soon as it wakes, but no greater share of it. Threads that it starts inherit this.
 */
void thread_ask_for_short_turns(void);

/* Work that is done beside the caller if there is a thread for it, and otherwise by job_wait. */
struct job {
    void *(*run)(void *);
    void *argument;
    pthread_t thread;
    bool has_thread;
};

struct job job_start(const char *name, void *(*run)(void *), void *argument);
void job_wait(struct job job);
