/* Finds the column that the names of a metric and a pool mean. */
#include "query/select/query.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/suggestion.h"
#include "base/text.h"

#include <string.h>

enum gap column_gap(const char *name)
{
    return text_starts_with(name, POOL_PREFIX) ? GAP_POOLS : metric_named(name)->gap;
}

static const struct profile_column *find_column(const struct profile *profile, const char *prefix,
                                                const char *pool, const char *metric)
{
    char *name =
        column_name(prefix, metric_named(metric)->family == FAMILY_HEAP ? pool : NULL, metric);
    const struct profile_column *column = profile_find_column(profile, name);
    free(name);
    return column;
}

const struct profile_column *metric_find_column(const struct profile *profile, const char *pool,
                                                const char *name)
{
    return find_column(profile, "", pool, name);
}

const struct profile_column *metric_find_per_process(const struct profile *profile,
                                                     const char *pool, const char *name)
{
    return find_column(profile, PER_PROCESS_PREFIX, pool, name);
}

pool_names pools_list(const struct profile *profile)
{
    pool_names names = {0};
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name), *base = column_base_name(name);
        int length = (int)(base - name) - (int)strlen(POOL_PREFIX ":");
        if (text_starts_with(name, POOL_PREFIX) && length >= 0 &&
            metric_named(base)->id == METRIC_ID_PEAK)
            VEC_PUSH(names, xasprintf("%.*s", length, name + strlen(POOL_PREFIX)));
    }
    return names;
}

void pools_free(pool_names *names)
{
    VEC_EACH (name, *names)
        free(*name);
    VEC_FREE(*names);
}

static bool fail_for_pool(const struct profile *profile, const char *pool, struct error *error)
{
    pool_names names = pools_list(profile);
    struct suggestion suggestion = {.typed = pool};
    struct listing listing = {0};
    VEC_EACH (name, names) {
        suggestion_consider(&suggestion, *name);
        listing_add(&listing, *name);
    }
    if (names.count)
        error_format(error, "no pool '%s'%s this profile has %s", pool,
                     hint_of(suggestion.best).text, listing_finish(&listing));
    else
        error_format(error,
                     "no pool '%s'; a program reports its pools through cairn.h, and this "
                     "one reported none",
                     pool);
    pools_free(&names);
    return false;
}

static const char *explain_no_scan(const struct profile *profile)
{
    VEC_EACH (note, profile->notes)
        if (note->kind == NOTE_NOT_SCANNED)
            return ": the heap could not be scanned, and 'cairn report' says why";
    if (profile->ending == PROFILE_ENDING_SIGNAL)
        return ": the program was killed before it could be scanned; use 'cairn snapshot "
               "--holders'";
    return profile->ending == PROFILE_ENDING_RUNNING
               ? ": it needs 'cairn snapshot --holders'"
               : ": the heap was not scanned; record with --holders or --scan on";
}

static const char *explain_no_pages(const struct profile *profile)
{
    if (profile->interval_of)
        return ": intervals leave it out; use 'cairn snapshot'";
    return profile->accounts.count
               ? ": Cairn has not seen every block, so it cannot tell which memory is free"
               : ": no pages were counted; record with --holders";
}

/* Why the recording left a metric out, or "". */
static const char *explain_absence(const struct profile *profile, const char *name)
{
    enum metric_family family = metric_named(name)->family;
    if (profile->imported)
        return column_gap(name) == GAP_OTHER_METRICS
                   ? ""
                   : ": the tool that made the file did not record it";
    if (family == FAMILY_KERNEL)
        return ": the RSS of its processes, taken together, was not read";
    if ((family == FAMILY_HEAP || family == FAMILY_MAPPINGS || family == FAMILY_SCAN ||
         family == FAMILY_PAGES) &&
        !recorded_heap(profile))
        return ": --heap off, -p and --system leave it out";
    /* A slip such as "realloc" gets this answer too, in place of a suggested name. */
    if (profile->sample_bytes && (family == FAMILY_EXACT_HEAP || family == FAMILY_SCAN ||
                                  family == FAMILY_PAGES || text_starts_with(name, "realloc")))
        return ": it needs --heap exact";
    if (family == FAMILY_SCAN)
        return explain_no_scan(profile);
    if (family == FAMILY_PAGES)
        return explain_no_pages(profile);
    if (family == FAMILY_CALLS)
        return ": it needs `cairn record --count REGEX`";
    if (family == FAMILY_WALL)
        return profile_find_column(profile, METRIC_WALL) ? ": an earlier release did not record it"
                                                         : ": it needs --wall on";
    if (metric_is_of_threads(name) && !recorded_cpu(profile))
        return ": --cpu off left it out";
    if (family == FAMILY_PERF && profile->cpu_source == PROFILE_CPU_TIMER)
        return ": it needs --cpu perf, and timers were used";
    return "";
}

/* Commands add that column only when it is asked for. */
static bool can_add_rss(const struct profile *profile)
{
    VEC_EACH (process, profile->processes)
        if (process->rss_share_bytes)
            return !profile_find_column(profile, METRIC_RSS);
    return false;
}

static bool is_in_pools(const struct metric_info *metric)
{
    return metric->in_pools;
}

bool metric_check(const struct profile *profile, const char *pool, const char *name,
                  struct error *error)
{
    if (pool && !metric_find_column(profile, pool, METRIC_PEAK))
        return fail_for_pool(profile, pool, error);
    if (pool && name && !(metric_named(name)->in_pools && metric_find_column(profile, pool, name)))
        return FAIL(error, "a pool has no metric '%s'; it has %s", name,
                    metric_list(is_in_pools).text);
    if (!name || metric_find_column(profile, pool, name))
        return true;
    struct suggestion suggestion = {.typed = name};
    struct listing listing = {0};
    VEC_EACH (column, profile->columns) {
        const char *candidate = profile_text(profile, column->name);
        if (column_base_name(candidate) == candidate) {
            suggestion_consider(&suggestion, candidate);
            listing_add(&listing, candidate);
        }
    }
    if (can_add_rss(profile) && metric_named(name)->id != METRIC_ID_RSS) {
        suggestion_consider(&suggestion, METRIC_RSS);
        listing_add(&listing, METRIC_RSS);
    }
    const char *cause = explain_absence(profile, name);
    return FAIL(error, "no metric '%s'%s%s this profile has %s", name, cause,
                hint_of(*cause ? NULL : suggestion.best).text, listing_finish(&listing));
}
