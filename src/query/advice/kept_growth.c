/* Whether a line keeps growing is judged on the timeline of the whole recording, which an interval
 * lacks. So it keeps the verdict. */
#include "query/advice/finding_rules.h"

#include "query/select/interval.h"

/* The row of a finding's line that holds most. */
static size_t find_largest_row(struct finding_search *search, const struct finding *finding,
                               const int64_t *live)
{
    size_t largest = 0;
    int64_t most = 0;
    for (size_t row = 0; row < search->query->profile->rows.count; row++) {
        if (live[row] <= most)
            continue;
        uint32_t line = places_of_row(&search->lines, search->query, row);
        if (compare_costs(0, &search->lines.all.items[line], 0, &finding->place) == 0)
            most = live[largest = row];
    }
    return largest;
}

void growth_keep(struct profile *draft, const struct profile *snapshot)
{
    if (!profile_find_column(snapshot, METRIC_LIVE))
        return;
    int64_t *gains = profile_add_column(draft, INTERVAL_GROWTH, PROFILE_UNIT_BYTES);
    int64_t *times = profile_add_column(draft, INTERVAL_GROWTH_TIME, PROFILE_UNIT_MICROSECONDS);
    const struct profile_column *live = profile_find_column(snapshot, METRIC_LIVE);
    struct query query;
    if (!query_init(&query, snapshot, &(struct query_options){0}, &(struct error){0}))
        return; /* only options can fail */
    struct finding_search search = {&query, {.profile = snapshot, .by = BY_LINE}, {0}};
    find_growth(&search);
    VEC_EACH (finding, search.found) {
        size_t row = find_largest_row(&search, finding, live->values);
        gains[row] = finding->bytes;
        times[row] = (int64_t)(finding->ns / 1000);
    }
    VEC_FREE(search.found);
    places_free(&search.lines);
    query_free(&query);
}

/* The verdict was about all processes, and lines as they are by default. */
void find_kept_growth(struct finding_search *search)
{
    const struct query *query = search->query;
    const struct profile *profile = query->profile;
    const struct profile_column *gains = profile_find_column(profile, INTERVAL_GROWTH);
    const struct profile_column *times = profile_find_column(profile, INTERVAL_GROWTH_TIME);
    const struct profile_column *live = profile_find_column(profile, METRIC_LIVE);
    if (!gains || !times || !live || query->options.process || query->options.alloc_fn_count ||
        query->options.keep_wrappers || query->mine.frames)
        return;
    line_sums held = finding_sum(search, live->values, live->values);
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (!gains->values[row])
            continue;
        uint32_t line = places_of_row(&search->lines, query, row);
        report_growth(search, line, gains->values[row], (uint64_t)times->values[row] * 1000,
                      sum_at(&held, line));
    }
    VEC_FREE(held);
}
