/* What programs ask of the recorder and wait for. The draining thread must not wait, so another
 * serves them, one at a time. It starts with the first. */
#pragma once

#include "base/vec.h"
#include "wire/ring.h"

struct program_request {
    uint32_t pid;  /* in the recorder's namespace; 0 if unknown */
    uint32_t kind; /* an enum wire_request, or junk */
    char *text;
};

struct request_server {
    /* Returns the answer, 0 for a refusal. It may call collector_snapshot. NULL refuses all. */
    uint32_t (*serve)(void *context, const struct program_request *request);
    void *context;
};

struct waiting_request {
    struct program_request request;
    struct wire_ring *ring; /* NULL once its image has ended */
};

/* A zeroed one refuses all; set `server` before the first request. */
struct requests {
    struct request_server server;
    struct scanner *scanner; /* which takes those that are about scans; or NULL */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct waiting_request) queue; /* the first is being served */
    pthread_t thread;
    bool has_thread, is_closed;
};

/* Takes ownership of the request's text. */
void requests_add(struct requests *requests, struct program_request request,
                  struct wire_ring *ring);

/* Call before a ring goes to another writer. */
void requests_forget(struct requests *requests, const struct wire_ring *ring);

/* Serves those that wait, and refuses later ones. The draining thread must still be running. */
void requests_close(struct requests *requests);
