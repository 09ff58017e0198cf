/* For each source line, its own cost and that of each function that it calls, in several metrics.
 *
 * A stack counts for a call only where it first enters the callee. So the calls into a function add
 * up to its cumulative cost, however it recurses. */
#pragma once

#include "query/aggregate/places.h"

#define CALL_SITE_NONE UINT32_MAX

struct call_site {
    uint32_t function, line; /* CALL_SITE_NONE for the root, which calls what is outermost */
    uint32_t callee;         /* a function; CALL_SITE_NONE for the line's own cost */
    const int64_t *values;   /* by metric */
    int64_t calls;           /* as they were counted */
};

struct call_sites {
    struct places lines;
    /* Each is one of its lines: the first in the file that has most of them. */
    VEC(uint32_t) functions;
    VEC(struct call_site) all; /* by function, then by line */
    int64_t *values;
};

/* `calls` is the values of that metric, or NULL. They add sites, recursive ones too. */
struct call_sites call_sites_build(const struct query *query, const struct metric *metrics,
                                   size_t metric_count, const int64_t *calls);
void call_sites_free(struct call_sites *sites);
