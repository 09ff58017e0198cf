#include "symbol/elf/debug_server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 5,
    /* Until a download starts, the client reports a count of its polls as progress. */
    MIN_BYTES_OF_UNKNOWN_TOTAL = 1 << 16,
};

static struct {
    pthread_mutex_t lock;
    bool given_up;
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    long received;
    time_t deadline;
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

static time_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static int cancel_if_stalled(debuginfod_client *client, long received, long total)
{
    (void)client;
    if (received != server.received && (total > 0 || received > MIN_BYTES_OF_UNKNOWN_TOTAL)) {
        server.received = received;
        server.deadline = seconds_now() + PATIENCE_SECONDS;
    }
    if (seconds_now() >= server.deadline)
        server.given_up = true;
    return server.given_up;
}

/* The library brings curl and TLS with it, which would slow every start if it were linked. */
static bool start_client(void)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library)
        return false;
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    __typeof__(debuginfod_set_progressfn) *watch = dlsym(library, "debuginfod_set_progressfn");
    server.find = dlsym(library, "debuginfod_find_debuginfo");
    if (!begin || !watch || !server.find || !(server.client = begin()))
        return false;
    /* The client's own limit is 90 seconds, tried three times. Leave it to those who set it. */
    if (!getenv(DEBUGINFOD_TIMEOUT_ENV_VAR))
        watch(server.client, cancel_if_stalled);
    return true;
}

static char *download(const char *build_id)
{
    server.received = 0;
    server.deadline = seconds_now() + PATIENCE_SECONDS;
    char *path = NULL;
    int result = server.find(server.client, (const unsigned char *)build_id, 0, &path);
    if (result >= 0) {
        close(result);
        return path;
    }
    if (result != -ENOENT && result != -EFBIG)
        server.given_up = true;
    return NULL;
}

char *debug_server_fetch(const char *build_id)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls)
        return NULL;
    pthread_mutex_lock(&server.lock);
    if (!server.given_up && !server.client)
        server.given_up = !start_client();
    char *path = server.given_up ? NULL : download(build_id);
    pthread_mutex_unlock(&server.lock);
    return path;
}
