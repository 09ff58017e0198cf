#include "query/advice/check.h"

#include "base/memory.h"
#include "base/order.h"
#include "query/notes/notes.h"
#include "query/select/runtime_blocks.h"
#include "query/select/span.h"
#include "query/totals/processes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MIN_OUTSIDE_BYTES = 1 << 20 };

static struct excused *find_kind(struct budget_result *result, const char *kind)
{
    VEC_EACH (known, result->runtime)
        if (strcmp(known->kind, kind) == 0)
            return known;
    size_t index = VEC_PUSH(result->runtime, (struct excused){.kind = kind});
    return &result->runtime.items[index];
}

/* Takes what is suppressed or the runtime's out of the query's metric. It is counted in `result`,
 * and in `by_rule`. */
static void excuse(struct query *query, const struct suppressions *suppressions,
                   struct budget_result *result, struct excused *by_rule)
{
    const struct profile *profile = query->profile;
    struct metric *metric = &query->metric;
    uint32_t *rules = suppressions_match(suppressions, profile);
    struct runtime_judge judge = {.profile = profile};
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    bool *counted = xcalloc(profile->stacks.count, sizeof *counted);
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = profile->rows.items[row].stack, rule = rules[stack];
        int64_t value = metric->values[row];
        const char *kind = value && rule == PROFILE_NONE ? runtime_block_kind(&judge, stack) : NULL;
        if (!value || (!kind && rule == PROFILE_NONE)) {
            values[row] = value;
            continue;
        }
        struct excused *excused = kind ? find_kind(result, kind) : &by_rule[rule];
        excused->bytes += value;
        excused->stacks += !counted[stack];
        counted[stack] = true;
        *(kind ? &result->runtime_bytes : &result->suppressed_bytes) += value;
        metric->total -= value;
    }
    metric_free(metric);
    metric->values = metric->copy = values;
    free(counted);
    runtime_judge_free(&judge);
    free(rules);
}

static int compare_kinds(const void *left, const void *right)
{
    const struct excused *a = left, *b = right;
    return a->bytes != b->bytes ? ORDER(b->bytes, a->bytes) : strcmp(a->kind, b->kind);
}

static int64_t unsuppressed_total(const struct metric *metric, const struct profile *profile,
                                  const uint32_t *rules)
{
    int64_t total = 0;
    for (size_t row = 0; row < profile->rows.count; row++)
        total += rules[profile->rows.items[row].stack] == PROFILE_NONE ? metric->values[row] : 0;
    return total;
}

/* A rule for the head of a lost structure excuses all that hangs from it, as in LeakSanitizer. A
 * profile has each block's bytes under its own stack and under its head's, but not the pairs.
 * Either way too much may remain, never too little, so this takes the way that leaves less. */
static void choose_lost_rows(struct query *query, const struct suppressions *suppressions)
{
    if (query->metric.id != METRIC_ID_LOST || !suppressions->rules.count ||
        !query_knows(query, METRIC_LOST_BY_HEAD))
        return;
    uint32_t *rules = suppressions_match(suppressions, query->profile);
    struct metric other = query_metric(query, METRIC_LOST_BY_HEAD);
    if (other.total == query->metric.total &&
        unsuppressed_total(&other, query->profile, rules) <
            unsuppressed_total(&query->metric, query->profile, rules)) {
        struct metric by_head = other;
        other = query->metric;
        query->metric.values = by_head.values;
        query->metric.copy = by_head.copy;
    }
    metric_free(&other);
    free(rules);
}

static void excuse_sides(struct check *check, struct query queries[SIDES], enum side first,
                         struct budget_result *result)
{
    const struct suppressions *suppressions = check->options.suppressions;
    for (enum side side = first; side < SIDES; side++) {
        struct budget_result of_base = {0};
        struct excused *by_rule = xcalloc(suppressions->rules.count, sizeof *by_rule);
        choose_lost_rows(&queries[side], suppressions);
        excuse(&queries[side], suppressions, side == SIDE_NEW ? result : &of_base, by_rule);
        VEC_FREE(of_base.runtime);
        if (side == SIDE_NEW && !check->suppressed)
            check->suppressed = by_rule;
        else
            free(by_rule);
    }
    if (result->runtime.count)
        qsort(result->runtime.items, result->runtime.count, sizeof(struct excused), compare_kinds);
}

/* Leaves out those that are shown already, for another budget or as a gap of this one. */
static void add_notes(struct check *check, const struct notes *notes, const struct notes *gap_notes)
{
    VEC_EACH (note, *notes)
        if (!notes_find_like(&check->notes, note) && !notes_find_like(gap_notes, note))
            notes_add_copy(&check->notes, note, "");
}

/* The heap's highest total in a range is known even where its stacks are not. */
static int64_t true_total(const struct query *query, int64_t total)
{
    bool is_low = query->metric.id == METRIC_ID_PEAK && query->metric.instant.highest_stored;
    if (metric_is_peak_of_rest(query))
        return MAX(total, query->metric.least_peak);
    return is_low ? MAX(total, span_highest_heap(query)) : total;
}

static void judge_cost(struct check *check, const struct query *query, struct budget_result *result)
{
    result->value.new = true_total(query, query->metric.total);
    result->limit = result->budget.amount;
    if (result->value.new > result->limit)
        result->culprits = culprits_of_cost(query, check->options.max_culprits);
    struct notes notes = notes_collect(query);
    add_notes(check, &notes, &result->gap_notes);
    notes_free(&notes);
}

static void judge_growth(struct check *check, const struct query queries[SIDES],
                         struct budget_result *result)
{
    struct diff diff = diff_build(queries, (struct table_options){.by = BY_LINE});
    const struct budget *budget = &result->budget;
    int64_t old = true_total(&queries[SIDE_OLD], diff.total.old), allowed = budget->amount;
    /* The factor makes up for the rounding of shares such as 0.07. */
    if (budget->kind == BUDGET_GROWTH_SHARE)
        allowed = (int64_t)fmin(budget->share * (double)old * (1 + 0x1p-50), 0x1p62);
    result->value = diff.total;
    result->value.old = old;
    result->value.new = true_total(&queries[SIDE_NEW], diff.total.new);
    result->limit = old + MIN(allowed, INT64_MAX - old);
    if (budget->kind == BUDGET_GROWTH_SHARE) /* what is allowed is as unsure as the base */
        result->margin =
            (int64_t)fmin(ceil(budget->share * (double)queries[SIDE_OLD].metric.margin), 0x1p61);
    if (result->value.new > result->limit)
        result->culprits =
            culprits_of_growth(&queries[SIDE_NEW], &diff, check->options.max_culprits);
    gap_notes_add(&result->gap_notes, &queries[SIDE_OLD], true);
    add_notes(check, &diff.notes, &result->gap_notes);
    diff_free(&diff);
}

/* A process's own mappings are no gap in the heap's figures, but a reader may not expect them. */
static void measure_outside(const struct query *query, struct budget_result *result)
{
    if (query->options.pool || column_gap(query->metric.name) != GAP_HEAP ||
        result->unit != PROFILE_UNIT_BYTES || query->metric.id == METRIC_ID_RESIDENT ||
        query->metric.id == METRIC_ID_PINNED)
        return;
    struct process_list list = processes_list(query);
    VEC_EACH (row, list.rows) {
        const struct profile_breakdown *breakdown = &row->process->breakdown;
        int64_t bytes = row->has_breakdown ? (int64_t)(breakdown->mappings + breakdown->shared) : 0;
        if (bytes >= MIN_OUTSIDE_BYTES && bytes > result->outside_bytes) {
            result->outside_bytes = bytes;
            result->outside_process = row->process;
        }
    }
    VEC_FREE(list.rows);
}

/* Only the true figure counts, so one that is within its margin of the limit proves nothing. */
static void note_margin(const struct query *query, struct budget_result *result)
{
    int64_t excess = result->value.new - result->limit;
    if (excess > -result->margin && excess <= result->margin)
        notes_add(&result->gap_notes, NOTE_BUDGET,
                  "%s, so the figure may be off by %" PRId64 " %s.",
                  query->metric.id == METRIC_ID_PEAK ? "Threads allocated at the same time"
                                                     : "Not every call was timed",
                  result->margin, unit_names[result->unit]);
}

static void note_peak_margin(const struct query *query, struct budget_result *result)
{
    if (metric_is_peak_of_rest(query) && result->value.new <= result->limit &&
        query->metric.most_peak > result->limit)
        notes_add(&result->gap_notes, NOTE_BUDGET,
                  "Between the instants that the profile keeps, what is not ignored may have "
                  "reached %" PRId64 " bytes.",
                  query->metric.most_peak);
    uint64_t margin = query->profile->peak_margin_bytes;
    if (query->metric.id == METRIC_ID_PEAK &&
        result->value.new <= result->limit &&margin > (uint64_t)(result->limit - result->value.new))
        notes_add(&result->gap_notes, NOTE_BUDGET,
                  "The true peak may be up to %" PRIu64 " bytes higher than the one that Massif "
                  "kept. Run it with --peak-inaccuracy=0.",
                  margin);
}

static bool has_metric(const struct check *check, const struct profile *profile,
                       struct budget_result *result)
{
    struct error why;
    if (metric_check(profile, check->options.filters.pool, result->budget.metric, &why))
        return true;
    notes_add(&result->gap_notes, NOTE_BUDGET, "The %s has %s.",
              profile == check->options.profile ? "profile" : "base", why.message);
    return false;
}

static bool measure(struct check *check, struct budget_result *result, struct error *error)
{
    const struct check_options *options = &check->options;
    struct query_options filters = options->filters;
    filters.metric = result->budget.metric;
    bool of_growth = result->budget.kind != BUDGET_MAX;
    struct query queries[SIDES], *query = &queries[SIDE_NEW];
    if (!(of_growth ? query_pair_init(queries, options->base, options->profile, &filters, error)
                    : query_init(query, options->profile, &filters, error)))
        return false;
    enum side first = of_growth ? SIDE_OLD : SIDE_NEW;
    if (metric_named(filters.metric)->has_leaks)
        excuse_sides(check, queries, first, result);
    result->unit = query->metric.unit;
    gap_notes_add(&result->gap_notes, query, false);
    if (of_growth)
        judge_growth(check, queries, result);
    else
        judge_cost(check, query, result);
    for (enum side side = first; side < SIDES; side++)
        result->margin += queries[side].metric.margin;
    note_margin(query, result);
    note_peak_margin(query, result);
    measure_outside(query, result);
    for (enum side side = first; side < SIDES; side++)
        query_free(&queries[side]);
    return true;
}

bool check_budget(struct check *check, struct budget budget, struct error *error)
{
    const struct check_options *options = &check->options;
    struct budget_result result = {.budget = budget, .verdict = VERDICT_UNPROVEN};
    result.measured = has_metric(check, options->profile, &result) &&
                      (budget.kind == BUDGET_MAX || has_metric(check, options->base, &result));
    if (result.measured && !measure(check, &result, error))
        return false;
    if (result.value.new - result.margin > result.limit)
        result.verdict = VERDICT_BROKEN;
    else if (result.measured && result.value.new <= result.limit &&
             (!result.gap_notes.count || options->allow_incomplete))
        result.verdict = VERDICT_KEPT;
    check->verdict = MAX(check->verdict, result.verdict);
    if (!check->results.count && options->profile->ending == PROFILE_ENDING_EXIT &&
        options->profile->status && budget.kind == BUDGET_MAX)
        notes_add(&check->notes, NOTE_BUDGET, "The program exited with status %u.",
                  options->profile->status);
    VEC_PUSH(check->results, result);
    return true;
}

void check_free(struct check *check)
{
    VEC_EACH (result, check->results) {
        VEC_FREE(result->runtime);
        notes_free(&result->gap_notes);
        culprits_free(&result->culprits);
    }
    VEC_FREE(check->results);
    free(check->suppressed);
    notes_free(&check->notes);
}
