/* What a column's name says about it, and which metric a query means. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* By enum profile_unit, as JSON and exports spell them. */
extern const char *const unit_names[];

/* Whether a metric comes from samples of the threads. */
bool metric_is_sampled(const char *name);

/* Whether it is one of the heap's, from peak to spacetime, which each pool has too. */
bool metric_is_of_heap(const char *name);

bool metric_is_of_mappings(const char *name);

/* Whether a column holds each process's values at that process's own instant. */
bool metric_is_twin(const char *name);

bool metric_is_variance(const char *name);

/* The end of the name of a twin, a variance or a pool's column, such as "peak"; otherwise the whole
 * name. */
const char *metric_base_name(const char *name);

/* With a pool, the metrics of the heap and their twins are that pool's. NULL if there is none. */
const struct profile_column *metric_find_column(const struct profile *profile, const char *pool,
                                                const char *name);

typedef VEC(char *) pool_names;

pool_names pools_list(const struct profile *profile);
void pools_free(pool_names *names);

/* Fails, saying what there is, unless the profile has the pool and the metric. Either may be NULL.
 */
bool metric_check(const struct profile *profile, const char *pool, const char *name,
                  struct error *error);

/* The gap in a recording that would make a metric too low. */
enum profile_gap metric_gap(const char *name);
