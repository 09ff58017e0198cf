#include "base/thread.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

pthread_t start_thread(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    if (failure) {
        fprintf(stderr, "cairn: cannot start a thread: %s; check `ulimit -u` and `ulimit -v`\n",
                strerror(failure));
        _exit(125);
    }
    pthread_setname_np(thread, name);
    return thread;
}
