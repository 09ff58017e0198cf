/* Writes pprof's format, with every name in it. */
#pragma once

#include "query/select/query.h"

enum { PPROF_MIN_BYTES = 16 << 10 }; /* room for all that is not a stack */

/* The stack that stands for those that a limit cuts. */
#define PPROF_OTHER "[other stacks]"

/* 0 is no limit. The stacks with the smallest shares are cut first. */
struct pprof_limits {
    size_t samples;
    size_t bytes; /* before compression, as servers count them; at least PPROF_MIN_BYTES */
};

struct pprof_file {
    uint8_t *data; /* gzipped; the caller frees it */
    size_t size;
    size_t cut_samples;
};

/* The sample types follow the query's metric: the standard two for cpu and samples, the standard
 * four for live, allocs and bytes, and otherwise that metric alone. */
struct pprof_file pprof_encode(const struct query *query, struct pprof_limits limits);
