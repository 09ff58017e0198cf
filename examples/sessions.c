/* A server in miniature, whose heap ends up small while its RSS does not. It answers a burst of
 * requests, and keeps a session for one in ten. With the argument "apart", the sessions come from
 * one array of their own. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REQUESTS = 200000, REQUEST_BYTES = 360, ONE_IN = 10 };

struct session {
    struct session *next;
    char user[88];
};

static struct session *sessions, *session_array;

static __attribute__((noinline)) char *read_request(int number)
{
    char *request = calloc(1, REQUEST_BYTES);
    snprintf(request, REQUEST_BYTES, "user%d", number);
    return request;
}

static __attribute__((noinline)) void open_session(const char *request)
{
    struct session *session = session_array ? session_array++ : malloc(sizeof *session);
    snprintf(session->user, sizeof session->user, "%.80s", request);
    session->next = sessions;
    sessions = session;
}

static void print_rss(const char *when)
{
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmRSS:", 6) == 0)
            printf("RSS %s: %ld MiB\n", when, strtol(line + 6, NULL, 10) / 1024);
    if (status)
        fclose(status);
}

int main(int count, char **arguments)
{
    static char *requests[REQUESTS];
    if (count > 1 && strcmp(arguments[1], "apart") == 0)
        session_array = malloc(REQUESTS / ONE_IN * sizeof *session_array);
    for (int i = 0; i < REQUESTS; i++) {
        requests[i] = read_request(i);
        if (i % ONE_IN == 0)
            open_session(requests[i]);
    }
    for (int i = 0; i < REQUESTS; i++)
        free(requests[i]);
    malloc_trim(0);
    print_rss("after the burst");
    sleep(1);
    return sessions ? 0 : 1;
}
