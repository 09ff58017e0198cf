#include "query/metric_names.h"

#include "base/memory.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "query/interval/columns.h"
#include "query/listing.h"
#include "query/query.h"

#include <string.h>

#define TWIN_PREFIX METRIC_PER_PROCESS("")
#define POOL_PREFIX "pool:"

const char *const unit_names[] = {
    [PROFILE_UNIT_COUNT] = "count",
    [PROFILE_UNIT_BYTES] = "bytes",
    [PROFILE_UNIT_BYTE_MILLISECONDS] = "byte-milliseconds",
    [PROFILE_UNIT_MICROSECONDS] = "microseconds",
};

static bool is_among(const char *name, const char *const *names, size_t count)
{
    while (count--)
        if (strcmp(name, names[count]) == 0)
            return true;
    return false;
}

bool metric_is_sampled(const char *name)
{
    static const char *const names[] = {METRIC_CPU, METRIC_SAMPLES, METRIC_OVERHEAD, METRIC_FAULTS,
                                        METRIC_WALL};
    return is_among(name, names, COUNT_OF(names));
}

bool metric_is_of_heap(const char *name)
{
    static const char *const names[] = {METRIC_PEAK,     METRIC_LIVE,  METRIC_LEAKED,
                                        METRIC_ALLOCS,   METRIC_BYTES, METRIC_TEMPORARY,
                                        METRIC_SPACETIME};
    return is_among(name, names, COUNT_OF(names));
}

bool metric_is_of_mappings(const char *name)
{
    return strcmp(name, METRIC_MAPPED) == 0 || strcmp(name, METRIC_MAPPED_FILES) == 0;
}

bool metric_is_twin(const char *name)
{
    return text_starts_with(name, TWIN_PREFIX);
}

bool metric_is_variance(const char *name)
{
    return text_starts_with(name, METRIC_VARIANCE(""));
}

const char *metric_base_name(const char *name)
{
    return metric_is_twin(name) || text_starts_with(name, POOL_PREFIX) ||
                   metric_is_variance(name) || text_starts_with(name, INTERVAL_PREFIX)
               ? strrchr(name, ':') + 1
               : name;
}

enum profile_gap metric_gap(const char *name)
{
    static const struct {
        const char *name;
        enum profile_gap gap;
    } gaps[] = {{METRIC_REALLOCS, GAP_HEAP}, {METRIC_REALLOC_BYTES, GAP_HEAP},
                {METRIC_CPU, GAP_CPU},       {METRIC_SAMPLES, GAP_CPU},
                {METRIC_FAULTS, GAP_FAULTS}, {METRIC_WALL, GAP_WALL}};
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (strcmp(name, gaps[i].name) == 0)
            return gaps[i].gap;
    return text_starts_with(name, POOL_PREFIX) ? GAP_POOLS
           : metric_is_of_heap(name)           ? GAP_HEAP
           : metric_is_of_mappings(name)       ? GAP_MAPPINGS
                                               : GAP_OTHER_METRICS;
}

const struct profile_column *metric_find_column(const struct profile *profile, const char *pool,
                                                const char *name)
{
    const char *prefix = metric_is_twin(name) ? TWIN_PREFIX : "", *rest = name + strlen(prefix);
    if (!pool || !metric_is_of_heap(rest))
        return profile_find_column(profile, name);
    char *full_name = xasprintf("%s" METRIC_OF_POOL("%s", "%s"), prefix, pool, rest);
    const struct profile_column *column = profile_find_column(profile, full_name);
    free(full_name);
    return column;
}

pool_names pools_list(const struct profile *profile)
{
    pool_names names = {0};
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name), *base = metric_base_name(name);
        int length = (int)(base - name) - (int)strlen(METRIC_OF_POOL("", ""));
        if (text_starts_with(name, POOL_PREFIX) && length >= 0 && strcmp(base, METRIC_PEAK) == 0)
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

/* Why the recording left a metric out, or "". */
static const char *explain_absence(const struct profile *profile, const char *name)
{
    if (profile->imported)
        return metric_gap(name) == GAP_OTHER_METRICS
                   ? ""
                   : ": the tool that made the file did not record it";
    if ((metric_is_of_heap(name) || metric_is_of_mappings(name)) && !recorded_heap(profile))
        return ": --heap off, -p and --system leave it out";
    if (profile->sample_bytes && text_starts_with(name, "realloc"))
        return ": it needs --heap exact";
    if (strcmp(name, METRIC_WALL) == 0)
        return ": it needs --wall on";
    if (metric_is_sampled(name) && !recorded_cpu(profile))
        return ": --cpu off left it out";
    if (strcmp(name, METRIC_FAULTS) == 0 && profile->cpu_source == PROFILE_CPU_TIMER)
        return ": it needs --cpu perf, and timers were used";
    return "";
}

bool metric_check(const struct profile *profile, const char *pool, const char *name,
                  struct error *error)
{
    if (pool && !metric_find_column(profile, pool, METRIC_PEAK))
        return fail_for_pool(profile, pool, error);
    if (pool && name && !(metric_is_of_heap(name) && metric_find_column(profile, pool, name)))
        return FAIL(error,
                    "a pool has no metric '%s'; it has peak, live, leaked, allocs, bytes "
                    "and spacetime",
                    name);
    if (!name || metric_find_column(profile, pool, name))
        return true;
    struct suggestion suggestion = {.typed = name};
    struct listing listing = {0};
    VEC_EACH (column, profile->columns) {
        const char *candidate = profile_text(profile, column->name);
        if (metric_base_name(candidate) == candidate) {
            suggestion_consider(&suggestion, candidate);
            listing_add(&listing, candidate);
        }
    }
    const char *cause = explain_absence(profile, name);
    return FAIL(error, "no metric '%s'%s%s this profile has %s", name, cause,
                hint_of(*cause ? NULL : suggestion.best).text, listing_finish(&listing));
}
