/* What a recording offers while it is left running: a file for each interval, and profiles over
 * HTTP. It joins the recorder as its extension. */
#pragma once

#include "record/session/options.h"
#include "service/endpoints.h"
#include "service/intervals.h"
#include "service/listener.h"

struct service_options {
    uint64_t every_ns; /* 0: no intervals */
    size_t keep;       /* 0: all */
    bool listens;
    struct listen_address address;
    struct pprof_limits limits;
    bool is_quiet;
    void (*on_listening)(const struct service_options *options, const struct listener *listener);
};

struct service {
    struct service_options options;
    struct listener listener;
    struct endpoints endpoints;
    struct http_server *server; /* or NULL */
    struct intervals intervals;
};

/* The service must stay where it is until it is freed, after the recording. */
struct session_extension service_init(struct service *service,
                                      const struct service_options *options);
void service_free(struct service *service);
