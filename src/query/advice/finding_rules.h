/* What the rules behind findings.h share. */
#pragma once

#include "query/advice/findings.h"

#define MIB ((int64_t)1 << 20)

/* A query's rows by line. Only those that a rule asks about are looked up. */
struct finding_search {
    const struct query *query;
    struct places lines;
    VEC(struct finding) found;
};

typedef VEC(int64_t) line_sums;

/* By line, the sum of `values` over the rows where `where` is not 0. The caller frees it. */
line_sums finding_sum(struct finding_search *search, const int64_t *values, const int64_t *where);

static inline int64_t sum_at(const line_sums *sums, size_t line)
{
    return line < sums->count ? sums->items[line] : 0;
}

/* Adds a finding about a line. */
void finding_report(struct finding_search *search, size_t line, struct finding finding);

/* A line gained that many bytes in that time, and holds `held`. */
void report_growth(struct finding_search *search, size_t line, int64_t gain, uint64_t ns,
                   int64_t held);

void find_growth(struct finding_search *search);
void find_kept_growth(struct finding_search *search);
void find_dominant_holder(struct finding_search *search);
void find_lock_trouble(struct finding_search *search);
void find_churn(struct finding_search *search);
void find_resident_memory(struct finding_search *search);

/* Reports the line with the most of `values`, whose sum goes to `*figure` in the finding. */
bool report_largest(struct finding_search *search, const int64_t *values, struct finding *finding,
                    int64_t *figure);

/* Judges the free memory in a process's pages. False if they were not counted at a moment that
 * tells. Sets `*is_reported` if it has found something. */
bool find_free_pages(struct finding_search *search, const struct profile_process *process,
                     int64_t most_rss, bool *is_reported);
