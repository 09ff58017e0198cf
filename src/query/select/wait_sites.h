/* A blocked thread is deep in libc and the standard library. What it waits for is decided by their
 * caller, so that is the line to show. */
#pragma once

#include "query/select/query.h"

struct call wait_site(const struct query *query, uint32_t stack);

/* NULL if the row has none. */
static inline const struct profile_wait *row_wait(const struct profile *profile, size_t row)
{
    uint32_t number = profile->rows.items[row].wait;
    return number ? &profile->waits.items[number - 1] : NULL;
}
