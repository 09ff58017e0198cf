#include "service/http.h"

#include "base/map.h"
#include "base/memory.h"
#include "os/thread.h"
#include "os/time.h"
#include "record/common/ticker.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LIBRARY "libmicrohttpd.so.12"
#define SECOND_NS UINT64_C(1000000000)
#define NEVER UINT64_MAX

// clang-format off
#define EACH_FUNCTION(DO) \
    DO(start_daemon) DO(stop_daemon) DO(get_connection_info) DO(lookup_connection_value) \
    DO(create_response_from_buffer) DO(add_response_header) DO(queue_response) DO(destroy_response)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    EACH_FUNCTION(DECLARE)
} library;

struct http_server {
    struct MHD_Daemon *daemon;
    http_handler *handler;
    void *context;
    int stop; /* an eventfd */

    /* The library's own timeout starts again with every byte, so a trickle would never end. */
    struct ticker watchdog;
    pthread_mutex_t lock;
    struct map deadlines; /* by socket */
};

struct http_request {
    const struct http_server *server;
    struct MHD_Connection *connection;
};

/* The library brings GnuTLS with it, which would slow every start if it were linked. */
bool http_load(struct error *error)
{
    void *handle = dlopen(LIBRARY, RTLD_NOW);
#define LOAD(name) &&(library.name = dlsym(handle, "MHD_" #name))
    return (handle EACH_FUNCTION(LOAD)) ||
           FAIL(error, "--listen needs libmicrohttpd: %s; install it (Debian: libmicrohttpd12)",
                dlerror());
}

static int socket_of(struct MHD_Connection *connection)
{
    return library.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* A deadline of 0 forgets the connection. */
static void set_deadline(struct http_server *server, struct MHD_Connection *connection,
                         uint64_t deadline_ns)
{
    uint64_t socket = (uint64_t)socket_of(connection);
    pthread_mutex_lock(&server->lock);
    if (deadline_ns)
        map_put(&server->deadlines, socket, deadline_ns);
    else
        map_remove(&server->deadlines, socket);
    pthread_mutex_unlock(&server->lock);
}

static void cut_overdue(void *context)
{
    struct http_server *server = context;
    pthread_mutex_lock(&server->lock);
    MAP_EACH (entry, server->deadlines)
        if (entry->value < monotonic_ns())
            shutdown((int)entry->key, SHUT_RDWR);
    pthread_mutex_unlock(&server->lock);
}

/* The library tells of a connection's end before it closes the socket. */
static void track_connection(void *server, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode event)
{
    (void)state;
    set_deadline(server, connection,
                 event == MHD_CONNECTION_NOTIFY_STARTED
                     ? monotonic_ns() + HTTP_REQUEST_SECONDS * SECOND_NS
                     : 0);
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, const struct http_reply *reply)
{
    struct MHD_Response *response = check_allocation(
        library.create_response_from_buffer(reply->size, reply->body, MHD_RESPMEM_MUST_FREE));
    library.add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    library.add_response_header(response, "X-Content-Type-Options", "nosniff");
    for (size_t i = 0; i < COUNT_OF(reply->headers) && reply->headers[i].name; i++)
        library.add_response_header(response, reply->headers[i].name, reply->headers[i].value);
    enum MHD_Result result = library.queue_response(connection, reply->status, response);
    library.destroy_response(response);
    return result;
}

/* It answers as soon as the headers are in, so a body is never read. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    struct http_server *server = context;
    struct http_reply reply = {MHD_HTTP_METHOD_NOT_ALLOWED,
                               .headers = {{MHD_HTTP_HEADER_ALLOW, "GET, HEAD"}}};
    set_deadline(server, connection, NEVER);
    if (strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0)
        reply = server->handler(server->context, path, &(struct http_request){server, connection});
    set_deadline(server, connection, monotonic_ns() + HTTP_REPLY_SECONDS * SECOND_NS);
    return send_reply(connection, &reply);
}

struct http_server *http_start(int socket, http_handler *handler, void *context,
                               struct error *error)
{
    struct http_server *server = xmalloc(sizeof *server);
    *server = (struct http_server){NULL, handler, context, eventfd(0, EFD_CLOEXEC),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    // clang-format off
    if (server->stop >= 0)
        server->daemon = library.start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0,
            NULL, NULL, answer, server,
            MHD_OPTION_LISTEN_SOCKET, socket,
            MHD_OPTION_NOTIFY_CONNECTION, track_connection, server,
            MHD_OPTION_CONNECTION_LIMIT, (unsigned)HTTP_MAX_CONNECTIONS,
            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTP_REQUEST_BYTES,
            MHD_OPTION_THREAD_STACK_SIZE, threads_stack_bytes(),
            MHD_OPTION_END);
    // clang-format on
    if (!server->daemon) {
        error_format(error, "cannot start the HTTP server: %m");
        http_stop(server);
        return NULL;
    }
    ticker_start(&server->watchdog, "cairn-deadlines", SECOND_NS, cut_overdue, server);
    return server;
}

void http_stop(struct http_server *server)
{
    ticker_stop(&server->watchdog);
    eventfd_write(server->stop, 1);
    if (server->daemon)
        library.stop_daemon(server->daemon);
    close(server->stop);
    map_free(&server->deadlines);
    free(server);
}

const char *http_argument(const struct http_request *request, const char *name)
{
    return library.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool http_wait(const struct http_request *request, uint64_t until_ns)
{
    struct pollfd events[] = {{request->server->stop, POLLIN, 0},
                              {socket_of(request->connection), POLLRDHUP, 0}};
    int ready;
    do
        ready = poll(events, COUNT_OF(events), until_ns ? milliseconds_until(until_ns) : 0);
    while (ready < 0 && errno == EINTR);
    return ready == 0;
}
