/* Lines that keep the allocator busy for nothing. */
#include "query/advice/finding_rules.h"

#include <sys/param.h>

/* What a malloc with its free, and copying a byte, cost at the least. They only rank findings and
 * rule out those that cannot matter; no figure comes from them. */
#define NS_PER_BLOCK 20.0
#define NS_PER_BYTE 0.05
#define MIN_SHARE_OF_TIME 0.005

#define MIN_TEMPORARIES 100000
#define MIN_SHARE_OF_ALLOCS 0.1
#define MIN_SHARE_TEMPORARY 0.5

#define MIN_REALLOCS 1000
#define MIN_REALLOC_BYTES (16 * MIB)
#define MAX_SHARE_SHRINKING 0.05
#define MAX_STEP 0.05 /* of the block; lists that grow by an eighth are sound */

static double share_of_time(const struct profile *profile, double ns)
{
    uint64_t whole = profile->cpu_ns ? profile->cpu_ns : profile->duration_ns;
    return whole ? MIN(1, ns / (double)whole) : 1;
}

static line_sums sum_metric(struct finding_search *search, const char *name, const int64_t *where)
{
    struct metric metric = query_metric(search->query, name);
    line_sums sums = finding_sum(search, metric.values, where ? where : metric.values);
    metric_free(&metric);
    return sums;
}

static bool is_frequent(int64_t temporaries, int64_t all_allocs)
{
    return temporaries >= MIN_TEMPORARIES &&
           share_of(temporaries, all_allocs) >= MIN_SHARE_OF_ALLOCS;
}

static void judge_short_lived(struct finding_search *search, size_t line, struct finding finding,
                              const int64_t *temporaries)
{
    line_sums allocs = sum_metric(search, METRIC_ALLOCS, temporaries);
    line_sums bytes = sum_metric(search, METRIC_BYTES, temporaries);
    int64_t own = MAX(finding.count, sum_at(&allocs, line));
    finding.bytes = sum_at(&bytes, line) / own;
    if (share_of(finding.count, own) >= MIN_SHARE_TEMPORARY)
        finding_report(search, line, finding);
    VEC_FREE(bytes);
    VEC_FREE(allocs);
}

/* A realloc ends its block before the next allocation too, but has a finding of its own. */
static void find_short_lived(struct finding_search *search, const line_sums *reallocs)
{
    int64_t all_allocs = query_total(search->query, METRIC_ALLOCS);
    struct metric metric = query_metric(search->query, METRIC_TEMPORARY);
    line_sums temporaries = {0};
    if (is_frequent(metric.total, all_allocs) &&
        !notes_have(&search->query->profile->notes, NOTE_IMPORT_TEMPORARIES))
        temporaries = finding_sum(search, metric.values, metric.values);
    for (size_t line = 0; line < temporaries.count; line++) {
        int64_t count = temporaries.items[line];
        double weight = share_of_time(search->query->profile, NS_PER_BLOCK * (double)count);
        if (is_frequent(count, all_allocs) && sum_at(reallocs, line) < count / 2 &&
            weight >= MIN_SHARE_OF_TIME)
            judge_short_lived(search, line,
                              (struct finding){.kind = FINDING_SHORT_LIVED,
                                               .count = count,
                                               .whole = all_allocs,
                                               .weight = weight},
                              metric.values);
    }
    VEC_FREE(temporaries);
    metric_free(&metric);
}

void find_churn(struct finding_search *search)
{
    struct metric metric = query_metric(search->query, METRIC_REALLOCS);
    line_sums reallocs = finding_sum(search, metric.values, metric.values);
    line_sums before = sum_metric(search, METRIC_REALLOC_BYTES, metric.values);
    line_sums after = sum_metric(search, METRIC_BYTES, metric.values);
    line_sums shrinks = sum_metric(search, METRIC_REALLOC_SHRINKS, metric.values);
    for (size_t line = 0; line < reallocs.count; line++) {
        int64_t count = reallocs.items[line], held = sum_at(&before, line);
        int64_t added = sum_at(&after, line) - held;
        if (count < MIN_REALLOCS || held < MIN_REALLOC_BYTES || added < count ||
            share_of(added, held) > MAX_STEP)
            continue;
        /* Steps up and down cancel, however large they are. */
        if (share_of(sum_at(&shrinks, line), count) > MAX_SHARE_SHRINKING)
            continue;
        double weight = share_of_time(search->query->profile,
                                      NS_PER_BLOCK * (double)count + NS_PER_BYTE * (double)held);
        if (weight >= MIN_SHARE_OF_TIME)
            finding_report(search, line,
                           (struct finding){.kind = FINDING_REALLOCS,
                                            .count = count,
                                            .bytes = held,
                                            .whole = added,
                                            .weight = weight});
    }
    find_short_lived(search, &reallocs);
    VEC_FREE(shrinks);
    VEC_FREE(after);
    VEC_FREE(before);
    VEC_FREE(reallocs);
    metric_free(&metric);
}
