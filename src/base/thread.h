#pragma once

#include <pthread.h>

/* Like memory, a thread is something that the tool cannot do without: a failure ends it with one
 * line and status 125. The name has 15 characters at most. */
pthread_t start_thread(const char *name, void *(*run)(void *), void *argument);
