/* A selection as a flat list of stacks, each with the values of several metrics. */
#pragma once

#include "query/select/query.h"

enum { SAMPLE_MAX_VALUES = 4 };

struct sample {
    uint32_t thread; /* PROFILE_NONE if threads were merged */
    struct call site;
    int64_t values[SAMPLE_MAX_VALUES];
};

typedef VEC(struct sample) sample_list;

/* One for each distinct stack, or stack and thread, that has a value in any of the metrics. The
 * caller frees the list. */
sample_list samples_gather(const struct query *query, const struct metric *metrics,
                           size_t metric_count, bool by_thread);

/* Puts first those that hold the largest share of any metric. */
void samples_rank(sample_list samples, const struct metric *metrics, size_t metric_count);
