#include "service/endpoints.h"

#include "base/memory.h"
#include "base/text.h"
#include "transform/between.h"

#include <ctype.h>
#include <string.h>

enum { DEFAULT_CPU_SECONDS = 30, MAX_SECONDS = 600 };

enum {
    HTTP_OK = 200,
    HTTP_MOVED = 301,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_FAILURE = 500,
    HTTP_UNAVAILABLE = 503,
};

#define INDEX_PAGE                                                                  \
    "<!DOCTYPE html>\n<title>" ENDPOINTS_PATH "</title>\n"                          \
    "<p>Cairn serves these profiles, for <code>go tool pprof URL</code>:\n<ul>\n"   \
    "<li><a href=\"heap\">heap</a>: what is live now\n"                             \
    "<li><a href=\"allocs\">allocs</a>: all allocations since the start\n"          \
    "<li><a href=\"profile\">profile</a>: CPU time in the next 30 seconds\n</ul>\n" \
    "<p>With <code>?seconds=N</code>, each covers the next N seconds.\n"

struct endpoint {
    const char *name, *metric;
    const char *file, *file_of_change; /* values of Content-Disposition */
};

#define FILE_NAMED(name) "attachment; filename=\"" name "\""

static const struct endpoint all_endpoints[] = {
    {"heap", METRIC_LIVE, FILE_NAMED("heap"), FILE_NAMED("heap-delta")},
    {"allocs", METRIC_BYTES, FILE_NAMED("allocs"), FILE_NAMED("allocs-delta")},
    {"profile", METRIC_CPU, NULL, FILE_NAMED("profile")},
};

/* pprof shows the text of a reply that has the header X-Go-Pprof. */
static struct http_reply refuse(unsigned status, const char *reason)
{
    return (struct http_reply){
        status,
        xasprintf("%s\n", reason),
        strlen(reason) + 1,
        {{"Content-Type", "text/plain; charset=utf-8"}, {"X-Go-Pprof", "1"}}};
}

static struct http_reply encode(const struct endpoints *endpoints, const struct profile *profile,
                                const char *metric, const char *file_name)
{
    struct query query;
    struct error error;
    if (!query_init(&query, profile,
                    &(struct query_options){.metric = metric, .keep_wrappers = true}, &error))
        return refuse(HTTP_FAILURE, error.message);
    struct pprof_file file = pprof_encode(&query, endpoints->limits);
    query_free(&query);
    return (struct http_reply){
        HTTP_OK,
        file.data,
        file.size,
        {{"Content-Type", "application/octet-stream"}, {"Content-Disposition", file_name}}};
}

/* Call with the lock. Requests that queued for it need nothing once the recording is ending. */
static bool take_snapshot(const struct endpoints *endpoints, const struct http_request *request,
                          struct profile *snapshot)
{
    if (!http_wait(request, 0))
        return false;
    recording_snapshot(endpoints->recording, snapshot);
    return true;
}

/* Servers subtract one scrape from the next, by stack and labels. A thread that may yet be folded
 * into another's row gets no labels, or all that it has allocated would count again then. */
static void unlabel_passing_threads(struct profile *profile)
{
    size_t *counts = xcalloc(profile->processes.count, sizeof *counts);
    VEC_EACH (thread, profile->threads)
        if (counts[thread->process]++ >= MAX_SEPARATE_THREADS)
            thread->tid = thread->name = 0;
    free(counts);
}

/* Pyroscope makes a series for each name. So "worker-1" and "worker-27" both become "worker-N". */
static void unnumber_threads(struct profile *profile)
{
    VEC_EACH (thread, profile->threads) {
        if (thread->name == profile->processes.items[thread->process].name)
            continue;
        char *name = xstrdup(profile_text(profile, thread->name)), *end = name;
        for (const char *at = name; *at;) {
            size_t digits = strspn(at, "0123456789");
            *end++ = (char)(digits ? 'N' : *at);
            at += digits ? digits : 1;
        }
        *end = '\0';
        thread->name = string_table_add(&profile->strings, name);
        free(name);
    }
}

static struct http_reply serve(struct endpoints *endpoints, const struct http_request *request,
                               const struct endpoint *endpoint, uint64_t seconds)
{
    struct profile earlier = {0}, later = {0};
    pthread_mutex_lock(&endpoints->lock);
    bool goes_on = take_snapshot(endpoints, request, seconds ? &earlier : &later);
    if (goes_on && seconds) {
        interval_forget_history(&earlier);
        pthread_mutex_unlock(&endpoints->lock);
        goes_on = http_wait(request, endpoints->recording->start_ns + earlier.duration_ns +
                                         seconds * 1000000000);
        pthread_mutex_lock(&endpoints->lock);
        goes_on = goes_on && take_snapshot(endpoints, request, &later);
    }
    if (goes_on && seconds) {
        struct profile change = interval_change(&earlier, &later);
        profile_free(&later);
        later = change;
    } else {
        unlabel_passing_threads(&later);
    }
    unnumber_threads(&later);
    struct http_reply reply = goes_on ? encode(endpoints, &later, endpoint->metric,
                                               seconds ? endpoint->file_of_change : endpoint->file)
                                      : refuse(HTTP_UNAVAILABLE, "the recording has ended");
    profile_free(&earlier);
    recording_release_snapshot(&later);
    pthread_mutex_unlock(&endpoints->lock);
    return reply;
}

/* 0 unless the argument is a positive integer. */
static uint64_t read_number(const char *text)
{
    char *end;
    uint64_t number = text && isdigit((unsigned char)*text) ? strtoull(text, &end, 10) : 0;
    return number && !*end ? number : 0;
}

static struct http_reply answer_for(struct endpoints *endpoints, const struct http_request *request,
                                    const struct endpoint *endpoint)
{
    const char *seconds_text = http_argument(request, "seconds");
    uint64_t seconds = read_number(seconds_text);
    if (endpoint->metric == METRIC_CPU) {
        if (endpoints->settings.cpu == PROFILE_CPU_OFF)
            return refuse(HTTP_FAILURE, "CPU time is not being recorded: --cpu is off");
        seconds = seconds ? seconds : DEFAULT_CPU_SECONDS;
    } else if (!endpoints->settings.heap) {
        return refuse(HTTP_NOT_FOUND, "the heap is not being recorded");
    } else if (!seconds && seconds_text && *seconds_text) {
        return refuse(HTTP_BAD_REQUEST, "'seconds' takes a whole number from 1");
    } else if (read_number(http_argument(request, "debug"))) {
        return refuse(HTTP_BAD_REQUEST, "there is no text form; leave out 'debug'");
    }
    _Static_assert(MAX_SECONDS == 600, "the message has it");
    return seconds > MAX_SECONDS ? refuse(HTTP_BAD_REQUEST, "'seconds' may be 600 at most")
                                 : serve(endpoints, request, endpoint, seconds);
}

struct http_reply endpoints_answer(void *context, const char *path,
                                   const struct http_request *request)
{
    if (strcmp(path, "/") == 0 || strcmp(path, "/debug/pprof") == 0)
        return (struct http_reply){HTTP_MOVED, .headers = {{"Location", ENDPOINTS_PATH}}};
    if (strcmp(path, ENDPOINTS_PATH) == 0)
        return (struct http_reply){HTTP_OK,
                                   xstrdup(INDEX_PAGE),
                                   strlen(INDEX_PAGE),
                                   {{"Content-Type", "text/html; charset=utf-8"}}};
    bool is_ours = text_starts_with(path, ENDPOINTS_PATH);
    for (size_t i = 0; is_ours && i < COUNT_OF(all_endpoints); i++)
        if (strcmp(path + strlen(ENDPOINTS_PATH), all_endpoints[i].name) == 0)
            return answer_for(context, request, &all_endpoints[i]);
    return refuse(HTTP_NOT_FOUND,
                  "no such profile; " ENDPOINTS_PATH " has heap, allocs and profile");
}
