/* A small HTTP server on libmicrohttpd. Each connection has a thread, one request and a limited
 * time, so no client can hold up another for long, nor the server's end at all. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    HTTP_MAX_CONNECTIONS = 16,
    HTTP_REQUEST_BYTES = 16 << 10,
    HTTP_REQUEST_SECONDS = 10, /* to send the request */
    HTTP_REPLY_SECONDS = 30,   /* to take the reply */
};

struct http_server;
struct http_request;

struct http_reply {
    unsigned status;
    void *body; /* from malloc; the server frees it */
    size_t size;
    struct {
        const char *name, *value; /* they must outlast the handler */
    } headers[4];
};

/* For GET and HEAD. Several threads call it at once. */
typedef struct http_reply http_handler(void *context, const char *path,
                                       const struct http_request *request);

/* Loads the library. Call it before anything else. */
bool http_load(struct error *error);

/* Takes over the socket, which is listening. NULL on failure. */
struct http_server *http_start(int socket, http_handler *handler, void *context,
                               struct error *error);

/* Ends every connection, and waits only for handlers that are computing. */
void http_stop(struct http_server *server);

/* From the URL's query; NULL if it is absent. */
const char *http_argument(const struct http_request *request, const char *name);

/* Waits until a time on CLOCK_MONOTONIC, which may have passed. False, at once, if the client has
 * left or the server is stopping. */
bool http_wait(const struct http_request *request, uint64_t until_ns);
