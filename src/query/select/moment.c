#include "query/select/moment.h"

#include "base/listing.h"
#include "query/select/span.h"

#include <stdio.h>
#include <sys/param.h>

static bool has_metric(const struct profile_account *account, const char *name)
{
    return account && account->moment < PAGE_MOMENTS &&
           (account->breakdown.is_split || metric_named(name)->id != METRIC_ID_PINNED);
}

/* Of the selected processes, the one with most memory. */
static uint32_t find_largest(const struct query *query, const char *name)
{
    const struct profile_account *largest = NULL;
    VEC_EACH (account, query->profile->accounts)
        if (query->process_selected[account->process] && has_metric(account, name) &&
            (!largest || account->breakdown.rss > largest->breakdown.rss))
            largest = account;
    return largest ? largest->process : PROFILE_NONE;
}

/* An account stands for all the time for which the heap had been level. */
static uint64_t distance_ns(const struct profile_account *account, uint64_t time_ns)
{
    uint64_t to_ns = account->breakdown.time_ns, from_ns = to_ns - MIN(account->level_ns, to_ns);
    return time_ns > to_ns ? time_ns - to_ns : from_ns - MIN(time_ns, from_ns);
}

/* There must be an --at. */
static enum page_moment choose_moment(const struct query *query, const char *name)
{
    if (strcmp(query->options.at, "peak") == 0)
        return PAGES_AT_PEAK;
    if (query->span.kind == SPAN_RUN)
        return PAGES_AT_END;
    uint64_t time_ns = point_time(query->profile, query->span.heap.to);
    uint32_t process = find_largest(query, name);
    const struct profile_account *nearest = NULL;
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++) {
        const struct profile_account *account =
            profile_find_account(query->profile, process, moment);
        if (has_metric(account, name) &&
            (!nearest || distance_ns(account, time_ns) < distance_ns(nearest, time_ns)))
            nearest = account;
    }
    return nearest ? nearest->moment : PAGES_AT_END;
}

const struct profile_column *moment_find_column(const struct query *query, const char *name)
{
    if (query->span.kind == SPAN_RANGE)
        return NULL;
    if (!query->options.at)
        return profile_find_column(query->profile, name);
    char *stored_name = moment_column_name(choose_moment(query, name), name);
    const struct profile_column *column = profile_find_column(query->profile, stored_name);
    free(stored_name);
    return column;
}

const struct profile_account *moment_find_account(const struct query *query, const char *name,
                                                  uint32_t process)
{
    const struct profile_account *account =
        query->options.at
            ? profile_find_account(query->profile, process, choose_moment(query, name))
            : profile_main_account(query->profile, process, metric_named(name)->id);
    return has_metric(account, name) ? account : NULL;
}

struct moment_summary moment_summarize(const struct query *query, const char *name)
{
    struct moment_summary summary = {.is_alike = true};
    for (uint32_t i = 0; i < query->profile->processes.count; i++) {
        const struct profile_account *account =
            query->process_selected[i] ? moment_find_account(query, name, i) : NULL;
        if (!account)
            continue;
        summary.count++;
        summary.is_alike &= !summary.largest || summary.largest->moment == account->moment;
        if (!summary.largest || account->breakdown.rss > summary.largest->breakdown.rss)
            summary.largest = account;
    }
    return summary;
}

bool moment_fail(const struct query *query, const char *name, struct error *error)
{
    uint32_t process = find_largest(query, name);
    struct listing moments = {0};
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++) {
        const struct profile_account *account =
            profile_find_account(query->profile, process, moment);
        if (!has_metric(account, name))
            continue;
        char time[32];
        snprintf(time, sizeof time, "%.3fs", (double)account->breakdown.time_ns / 1e9);
        listing_add(&moments, moment == PAGES_AT_PEAK  ? "peak"
                              : moment == PAGES_AT_END ? "end"
                                                       : time);
    }
    return FAIL(error,
                "'%s' is known only where pages were counted; --at can be %s. --holders counts "
                "them near the peak and at the end, whatever that costs",
                name, listing_finish(&moments));
}
