#include "base/thread.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The default follows `ulimit -s`, which is set for the program. */
enum { STACK_BYTES = 8 << 20 };

int try_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (!failure)
        pthread_setname_np(*thread, name);
    return failure;
}

pthread_t start_thread(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int failure = try_start_thread(&thread, name, run, argument);
    if (failure) {
        fprintf(stderr, "cairn: cannot start a thread: %s; check `ulimit -u` and `ulimit -v`\n",
                strerror(failure));
        _exit(125);
    }
    return thread;
}

struct errand errand_begin(const char *name, void *(*run)(void *), void *argument)
{
    struct errand errand = {run, .argument = argument};
    errand.has_thread = !try_start_thread(&errand.thread, name, run, argument);
    return errand;
}

void errand_end(struct errand errand)
{
    if (errand.has_thread)
        pthread_join(errand.thread, NULL);
    else
        errand.run(errand.argument);
}
