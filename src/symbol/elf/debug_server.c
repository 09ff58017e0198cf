/* The client may block for minutes without calling back, so each request has a thread of its own,
 * which is left behind if it stalls. */
#include "symbol/elf/debug_server.h"

#include "base/memory.h"
#include "os/thread.h"
#include "os/time.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 5,
    /* Until a download starts, older clients report a count of their polls as progress. */
    MIN_BYTES_OF_UNKNOWN_TOTAL = 1 << 16,
};

static struct {
    pthread_mutex_t lock; /* lets one caller in at a time */
    _Atomic bool given_up;
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find[SERVED_KINDS];
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* All but the deadline belongs to the request's thread until that posts `is_done`. */
static struct {
    sem_t is_done;
    _Atomic uint64_t deadline_ns;
    char *build_id, *path;
    enum served_file kind;
    long received;
    int result;
} request;

static void extend_deadline(void)
{
    request.deadline_ns = monotonic_ns() + PATIENCE_SECONDS * (uint64_t)1000000000;
}

/* Any result but 0 cancels the request. */
static int note_progress(debuginfod_client *client, long received, long total)
{
    (void)client;
    if (received != request.received && (total > 0 || received > MIN_BYTES_OF_UNKNOWN_TOTAL)) {
        request.received = received;
        extend_deadline();
    }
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
    server.find[SERVED_DEBUG_FILE] = dlsym(library, "debuginfod_find_debuginfo");
    server.find[SERVED_PROGRAM] = dlsym(library, "debuginfod_find_executable");
    if (!begin || !watch || !server.find[SERVED_DEBUG_FILE] || !server.find[SERVED_PROGRAM] ||
        !(server.client = begin()))
        return false;
    watch(server.client, note_progress);
    return sem_init(&request.is_done, 0, 0) == 0;
}

static void *run_request(void *unused)
{
    request.result = server.find[request.kind](
        server.client, (const unsigned char *)request.build_id, 0, &request.path);
    sem_post(&request.is_done);
    return unused;
}

/* False if it has stalled. */
static bool await_request(void)
{
    /* The client's own limit is 90 seconds, tried three times. Leave it to those who set it. */
    bool is_patient = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    do {
        struct timespec deadline = timespec_of(request.deadline_ns);
        if ((is_patient ? sem_wait(&request.is_done)
                        : sem_clockwait(&request.is_done, CLOCK_MONOTONIC, &deadline)) == 0)
            return true;
    } while (is_patient || monotonic_ns() < request.deadline_ns);
    return false;
}

/* The destructors of curl and TLS would free what a thread that was left behind still uses. */
static void exit_without_destructors(int status, void *unused)
{
    (void)unused;
    fflush(NULL);
    _exit(status);
}

static char *download(const char *build_id, enum served_file kind)
{
    free(request.build_id);
    request.build_id = xstrdup(build_id);
    request.kind = kind;
    request.received = 0;
    extend_deadline();
    pthread_t thread;
    if (try_start_thread(&thread, "cairn-download", run_request, NULL))
        return NULL;
    if (!await_request()) {
        server.given_up = true;
        pthread_detach(thread);
        on_exit(exit_without_destructors, NULL);
        return NULL;
    }
    pthread_join(thread, NULL);
    if (request.result < 0) {
        server.given_up = request.result != -ENOENT && request.result != -EFBIG;
        return NULL;
    }
    close(request.result);
    return request.path;
}

char *debug_server_fetch(const char *build_id, enum served_file kind)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls)
        return NULL;
    pthread_mutex_lock(&server.lock);
    if (!server.given_up && !server.client)
        server.given_up = !start_client();
    char *path = server.given_up ? NULL : download(build_id, kind);
    pthread_mutex_unlock(&server.lock);
    return path;
}

bool debug_server_has_failed(void)
{
    return server.given_up;
}
