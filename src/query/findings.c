#include "query/finding_rules.h"
#include "query/interval/kept_growth.h"

/* So that one kind leaves room for the others. */
enum { MAX_OF_A_KIND = 2 };

line_sums survey_sum(struct survey *survey, const int64_t *values, const int64_t *where)
{
    line_sums sums = {0};
    for (size_t row = 0; row < survey->query->profile->rows.count; row++) {
        if (!values[row] || !where[row])
            continue;
        uint32_t line = places_of_row(&survey->lines, survey->query, row);
        while (sums.count <= line)
            VEC_PUSH(sums, 0);
        sums.items[line] += values[row];
    }
    return sums;
}

void survey_report(struct survey *survey, size_t line, struct finding finding)
{
    finding.place = survey->lines.all.items[line];
    VEC_PUSH(survey->found, finding);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return compare_costs(a->kind, &a->place, b->kind, &b->place);
}

struct findings findings_build(const struct query *query)
{
    const struct query_options *options = &query->options;
    struct findings findings = {.query = query};
    if (!query->sites || options->thread || options->focus || options->ignore || options->pool ||
        options->at || query->span.kind != SPAN_RUN)
        return findings;
    struct survey survey = {query, {.profile = query->profile, .by = BY_LINE}, {0}};
    VEC_RESERVE(survey.found, FINDINGS_MAX);
    find_growth(&survey);
    find_kept_growth(&survey);
    find_churn(&survey);
    find_resident_memory(&survey);
    qsort(survey.found.items, survey.found.count, sizeof *survey.found.items, compare_findings);
    VEC_EACH (finding, survey.found) {
        size_t alike = 0;
        for (size_t i = 0; i < findings.count; i++)
            alike += findings.items[i].kind == finding->kind;
        if (alike < MAX_OF_A_KIND && findings.count < FINDINGS_MAX)
            findings.items[findings.count++] = *finding;
    }
    VEC_FREE(survey.found);
    places_free(&survey.lines);
    return findings;
}
