/* Which count of pages stands for "resident" or "pinned" in a query. */
#pragma once

#include "query/select/query.h"

static inline bool metric_is_of_pages(const char *name)
{
    return metric_named(name)->family == FAMILY_PAGES;
}

/* The column that --at chooses, or without it the plain one. NULL if no pages were counted then,
 * and for a range. */
const struct profile_column *moment_find_column(const struct query *query, const char *name);

/* That of a process which is in that column; or NULL. */
const struct profile_account *moment_find_account(const struct query *query, const char *name,
                                                  uint32_t process);

/* The largest of those of the selected processes; or NULL. `is_alike` says whether all are of its
 * moment, and `count` how many there are. */
struct moment_summary {
    const struct profile_account *largest;
    size_t count;
    bool is_alike;
};

struct moment_summary moment_summarize(const struct query *query, const char *name);

/* Says at which moments the profile has the metric. */
bool moment_fail(const struct query *query, const char *name, struct error *error);
