#include "query/diff/pair.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/text.h"
#include "query/aggregate/call_figures.h"
#include "query/select/interval.h"
#include "query/select/selection.h"

#include <string.h>

static bool both_have(const struct profile *const profiles[SIDES], const char *name)
{
    return profile_find_column(profiles[SIDE_OLD], name) &&
           profile_find_column(profiles[SIDE_NEW], name);
}

static bool choose_shared_metric(const struct profile *const profiles[SIDES], const char **name,
                                 struct error *error)
{
    *name = both_have(profiles, METRIC_PEAK)  ? METRIC_PEAK
            : both_have(profiles, METRIC_CPU) ? METRIC_CPU
                                              : NULL;
    if (are_intervals_of_one_run(profiles[SIDE_OLD], profiles[SIDE_NEW]) &&
        both_have(profiles, METRIC_LIVE))
        *name = METRIC_LIVE;
    struct listing names[SIDES] = {0};
    EACH_SIDE (side) {
        VEC_EACH (column, profiles[side]->columns) {
            const char *own = profile_text(profiles[side], column->name);
            if (!*name && both_have(profiles, own))
                *name = own;
            if (!strchr(own, ':'))
                listing_add(&names[side], own);
        }
    }
    return *name ||
           FAIL(error, "the profiles share no metric; the old one has %s; the new one has %s",
                listing_finish(&names[SIDE_OLD]), listing_finish(&names[SIDE_NEW]));
}

static bool can_answer(const struct profile *profile, struct query_options options,
                       struct error *error)
{
    struct query query;
    if (!query_init(&query, profile, &options, error))
        return false;
    query_free(&query);
    return true;
}

/* Whether a lone filter matches in `own`. If it matches in neither, it is kept so that it fails. */
static bool keeps(const struct profile *own, const struct profile *other, struct query_options lone)
{
    struct error unused = {0};
    return can_answer(own, lone, &unused) || !can_answer(other, lone, &unused);
}

static bool init_side(struct query *query, const struct profile *own, const struct profile *other,
                      const struct query_options *options, struct error *error)
{
    if (query_init(query, own, options, error))
        return true;
#define KEEPS(...)    \
    keeps(own, other, \
          (struct query_options){.metric = options->metric, .pool = options->pool, __VA_ARGS__})
    struct query_options fewer = *options;
    bool selects_nothing = !KEEPS(.process = options->process, .thread = options->thread) ||
                           !KEEPS(.focus = options->focus);
    if (selects_nothing)
        fewer.process = fewer.thread = fewer.focus = NULL;
    char *ignore = NULL;
    pattern_list ignored = patterns_split(options->ignore);
    VEC_EACH (pattern, ignored)
        if (KEEPS(.ignore = *pattern))
            text_add_line(&ignore, *pattern);
    patterns_free(&ignored);
    fewer.ignore = ignore;
    const char **alloc_fns = xcalloc(options->alloc_fn_count, sizeof *alloc_fns);
    fewer.alloc_fns = alloc_fns;
    fewer.alloc_fn_count = 0;
    for (size_t i = 0; i < options->alloc_fn_count; i++)
        if (KEEPS(.alloc_fns = &options->alloc_fns[i], .alloc_fn_count = 1))
            alloc_fns[fewer.alloc_fn_count++] = options->alloc_fns[i];
    fewer.mine.may_match_nothing = !KEEPS(.mine = options->mine);
    struct error second;
    bool ok = query_init(query, own, &fewer, &second);
    free((void *)alloc_fns);
    free(ignore);
    if (!ok)
        return FAIL(error, "%s", second.message);
    *error->message = '\0';
    query->options = *options;
    if (selects_nothing) {
        select_nothing(query);
        metric_free(&query->metric);
        query->metric = query_metric(query, options->metric);
    }
    return true;
}

/* A function that the other profile could not count has not fallen to 0. */
static void drop_uncounted(struct query *query, const struct query *other)
{
    struct call_figures *figures = call_figures_new(other, METRIC_ID_CALLS);
    const struct profile *profile = query->profile;
    struct metric *metric = &query->metric;
    int64_t *kept = xcalloc(profile->rows.count, sizeof *kept);
    for (size_t row = 0; row < profile->rows.count; row++) {
        struct call call = outermost_call(profile, profile->rows.items[row].stack);
        enum call_state state = metric->values[row] && call.stack
                                    ? call_figures_state(figures, call_name(profile, call))
                                    : CALLS_UNKNOWN;
        if (state == CALLS_INLINED || state == CALLS_UNPATCHED)
            metric->total -= metric->values[row];
        else
            kept[row] = metric->values[row];
    }
    metric_free(metric);
    metric->values = metric->copy = kept;
    call_figures_free(figures);
}

bool query_pair_init(struct query queries[SIDES], const struct profile *old,
                     const struct profile *new, const struct query_options *options,
                     struct error *error)
{
    const struct profile *const profiles[SIDES] = {old, new};
    struct query_options shared = *options;
    if (!shared.metric && !choose_shared_metric(profiles, &shared.metric, error))
        return false;
    if (!init_side(&queries[SIDE_NEW], new, old, &shared, error)) {
        error_add_context(error, "the new profile");
        return false;
    }
    if (!init_side(&queries[SIDE_OLD], old, new, &shared, error)) {
        error_add_context(error, "the old profile");
        query_free(&queries[SIDE_NEW]);
        return false;
    }
    EACH_SIDE (side)
        if (queries[side].metric.id == METRIC_ID_CALLS)
            drop_uncounted(&queries[side], &queries[!side]);
    if (queries[SIDE_OLD].metric.unit == queries[SIDE_NEW].metric.unit)
        return true;
    EACH_SIDE (side)
        query_free(&queries[side]);
    return FAIL(error, "'%s' has a different unit in each profile", shared.metric);
}
