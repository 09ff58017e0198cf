/* One question put to two profiles. */
#pragma once

#include "query/select/query.h"

enum side { SIDE_OLD, SIDE_NEW, SIDES };

#define EACH_SIDE(side) for (enum side side = SIDE_OLD; side < SIDES; side++)

/* Like query_init for each, with one metric that both have. A filter need only match in one: in
 * the other it selects nothing or leaves out nothing. On success, free both queries. */
bool query_pair_init(struct query queries[SIDES], const struct profile *old,
                     const struct profile *new, const struct query_options *options,
                     struct error *error);

/* Whether they are snapshots of one recording. */
static inline bool is_one_run(const struct profile *old, const struct profile *new)
{
    return old->start_unix_ns && old->start_unix_ns == new->start_unix_ns;
}

static inline const char *side_name(enum side side)
{
    return side == SIDE_OLD ? "old" : "new";
}
