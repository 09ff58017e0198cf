#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Like memory, a thread is something that the tool cannot do without: a failure ends it with one
 * line and status 125. The name has 15 characters at most. */
pthread_t start_thread(const char *name, void *(*run)(void *), void *argument);

/* For once a program runs, which may have used up the threads. Returns 0 or an error number. */
int try_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Work that is done beside the caller if there is a thread for it, and otherwise by errand_end. */
struct errand {
    void *(*run)(void *);
    void *argument;
    pthread_t thread;
    bool has_thread;
};

struct errand errand_begin(const char *name, void *(*run)(void *), void *argument);
void errand_end(struct errand errand);
