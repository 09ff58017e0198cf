#include "base/order.h"
#include "query/advice/finding_rules.h"

/* A limit for each kind of finding, so that one kind cannot crowd out the others. */
enum { MAX_OF_A_KIND = 2 };

line_sums finding_sum(struct finding_search *search, const int64_t *values, const int64_t *where)
{
    line_sums sums = {0};
    for (size_t row = 0; row < search->query->profile->rows.count; row++) {
        if (!values[row] || !where[row])
            continue;
        uint32_t line = places_of_row(&search->lines, search->query, row);
        while (sums.count <= line)
            VEC_PUSH(sums, 0);
        sums.items[line] += values[row];
    }
    return sums;
}

void finding_report(struct finding_search *search, size_t line, struct finding finding)
{
    finding.place = search->lines.all.items[line];
    VEC_PUSH(search->found, finding);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    int order = ORDER(b->weight, a->weight);
    return order ? order : compare_costs(a->kind, &a->place, b->kind, &b->place);
}

struct findings findings_build(const struct query *query)
{
    const struct query_options *options = &query->options;
    struct findings findings = {.query = query};
    if (options->thread || options->focus || options->ignore || options->pool || options->at ||
        query->span.kind != SPAN_RUN)
        return findings;
    struct finding_search search = {query, {.profile = query->profile, .by = BY_LINE}, {0}};
    VEC_RESERVE(search.found, FINDINGS_MAX);
    if (query->sites && !metric_is_of_threads(query->metric.name)) {
        find_growth(&search);
        find_kept_growth(&search);
        find_dominant_holder(&search);
        find_churn(&search);
        find_resident_memory(&search);
    }
    find_lock_trouble(&search);
    qsort(search.found.items, search.found.count, sizeof *search.found.items, compare_findings);
    VEC_EACH (finding, search.found) {
        size_t alike = 0;
        for (size_t i = 0; i < findings.count; i++)
            alike += findings.items[i].kind == finding->kind;
        if (alike < MAX_OF_A_KIND && findings.count < FINDINGS_MAX)
            findings.items[findings.count++] = *finding;
    }
    VEC_FREE(search.found);
    places_free(&search.lines);
    return findings;
}
