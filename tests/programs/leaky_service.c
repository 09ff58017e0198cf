/* A service with a small leak, beside a cache that fills and then only turns over.
 *
 *   leaky_service REQUESTS PAUSE_US LEAK_BYTES [HELPER...]
 *
 * With 0 requests it runs until its input ends. Every 16th request is served by a new thread, and
 * with helpers every 16th also starts the next of those programs. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noclone))

enum { CACHE_ENTRIES = 512, ENTRY_BYTES = 16 << 10, REPLY_BYTES = 4 << 10, RARELY = 16 };

static void *cache[CACHE_ENTRIES];
static void *volatile last_block;

static NOINLINE void replace_entry(size_t index)
{
    free(cache[index]);
    cache[index] = calloc(1, ENTRY_BYTES);
}

static NOINLINE void *build_reply(void *unused)
{
    char *reply = last_block = calloc(1, REPLY_BYTES);
    free(reply);
    return unused;
}

static NOINLINE void remember_client(size_t bytes)
{
    if (bytes)
        last_block = calloc(1, bytes);
}

static void run_helper(char *path, long request)
{
    char number[32];
    snprintf(number, sizeof number, "%ld", request);
    pid_t child = fork();
    if (child == 0) {
        execl(path, path, number, NULL);
        _exit(127);
    }
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    long requests = atol(argv[1]), helpers = argc - 4;
    for (size_t i = 0; i < CACHE_ENTRIES; i++)
        replace_entry(i);
    for (long request = 0;
         requests ? request < requests : !poll(&(struct pollfd){0, POLLIN, 0}, 1, 0); request++) {
        replace_entry((size_t)request % CACHE_ENTRIES);
        remember_client((size_t)atol(argv[3]));
        pthread_t thread;
        if (request % RARELY || pthread_create(&thread, NULL, build_reply, NULL))
            build_reply(NULL);
        else
            pthread_join(thread, NULL);
        if (helpers && request % RARELY == 0)
            run_helper(argv[4 + request / RARELY % helpers], request);
        usleep((useconds_t)atol(argv[2]));
    }
    return 0;
}
