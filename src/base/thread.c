#include "base/thread.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The default follows `ulimit -s`, which is set for the program. */
enum { STACK_BYTES = 8 << 20 };

pthread_t start_thread(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (failure) {
        fprintf(stderr, "cairn: cannot start a thread: %s; check `ulimit -u` and `ulimit -v`\n",
                strerror(failure));
        _exit(125);
    }
    pthread_setname_np(thread, name);
    return thread;
}
