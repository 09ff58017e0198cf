/* What the rules behind findings.h share. */
#pragma once

#include "query/findings.h"

#define MIB ((int64_t)1 << 20)

/* A query's rows by line. Only those that a rule asks about are looked up. */
struct survey {
    const struct query *query;
    struct places lines;
    VEC(struct finding) found;
};

typedef VEC(int64_t) line_sums;

/* By line, the sum of `values` over the rows where `where` is not 0. The caller frees it. */
line_sums survey_sum(struct survey *survey, const int64_t *values, const int64_t *where);

static inline int64_t sum_at(const line_sums *sums, size_t line)
{
    return line < sums->count ? sums->items[line] : 0;
}

/* Adds a finding about a line. */
void survey_report(struct survey *survey, size_t line, struct finding finding);

/* A line gained that many bytes in that time, and holds `held`. */
void report_growth(struct survey *survey, size_t line, int64_t gain, uint64_t ns, int64_t held);

void find_growth(struct survey *survey);
void find_churn(struct survey *survey);
void find_resident_memory(struct survey *survey);
