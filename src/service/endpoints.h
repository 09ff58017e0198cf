/* The pages under /debug/pprof/, as Go's net/http/pprof has them. */
#pragma once

#include "format/pprof.h"
#include "record/collector/recording.h"
#include "service/http.h"

#define ENDPOINTS_PATH "/debug/pprof/"

struct endpoints {
    struct recording *recording;
    struct record_settings settings;
    struct pprof_limits limits;
    pthread_mutex_t lock; /* one request computes at a time, which bounds CPU and memory */
};

/* An http_handler. */
struct http_reply endpoints_answer(void *context, const char *path,
                                   const struct http_request *request);
