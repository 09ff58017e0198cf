#include "query/check.h"

#include "base/memory.h"
#include "query/doubts.h"
#include "query/like_notes.h"
#include "query/runtime_blocks.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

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
    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : strcmp(a->kind, b->kind);
}

static void excuse_sides(struct check *check, struct query queries[SIDES], enum side first,
                         struct budget_result *result)
{
    const struct suppressions *suppressions = check->options.suppressions;
    for (enum side side = first; side < SIDES; side++) {
        struct budget_result of_base = {0};
        struct excused *by_rule = xcalloc(suppressions->rules.count, sizeof *by_rule);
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

static void add_notes(struct check *check, const struct notes *notes, const struct notes *doubts)
{
    VEC_EACH (text, notes->texts)
        if (!notes_find_like(&check->notes, *text) && !notes_find_like(doubts, *text))
            VEC_PUSH(check->notes.texts, xstrdup(*text));
}

static void judge_cost(struct check *check, const struct query *query, struct budget_result *result)
{
    result->value.new = query->metric.total;
    result->limit = result->budget.amount;
    if (result->value.new > result->limit)
        result->culprits = culprits_of_cost(query, check->options.max_culprits);
    struct notes notes = notes_collect(query);
    add_notes(check, &notes, &result->doubts);
    notes_free(&notes);
}

static void judge_growth(struct check *check, const struct query queries[SIDES],
                         struct budget_result *result)
{
    struct diff diff = diff_build(queries, (struct table_options){.by = BY_LINE});
    const struct budget *budget = &result->budget;
    int64_t old = diff.total.old, allowed = budget->amount;
    /* The factor makes up for the rounding of shares such as 0.07. */
    if (budget->kind == BUDGET_GROWTH_SHARE)
        allowed = (int64_t)fmin(budget->share * (double)old * (1 + 0x1p-50), 0x1p62);
    result->value = diff.total;
    result->limit = old + MIN(allowed, INT64_MAX - old);
    if (result->value.new > result->limit)
        result->culprits =
            culprits_of_growth(&queries[SIDE_NEW], &diff, check->options.max_culprits);
    doubts_add(&result->doubts, &queries[SIDE_OLD], true);
    add_notes(check, &diff.notes, &result->doubts);
    diff_free(&diff);
}

static bool has_metric(const struct check *check, const struct profile *profile,
                       struct budget_result *result)
{
    struct error why;
    if (metric_check(profile, check->options.filters.pool, result->budget.metric, &why))
        return true;
    VEC_PUSH(result->doubts.texts,
             xasprintf("The %s has %s.", profile == check->options.profile ? "profile" : "base",
                       why.message));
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
    if (strcmp(filters.metric, METRIC_LEAKED) == 0 || strcmp(filters.metric, METRIC_LIVE) == 0)
        excuse_sides(check, queries, first, result);
    result->unit = query->metric.unit;
    doubts_add(&result->doubts, query, false);
    if (of_growth)
        judge_growth(check, queries, result);
    else
        judge_cost(check, query, result);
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
    if (result.value.new > result.limit)
        result.verdict = VERDICT_BROKEN;
    else if (result.measured && (!result.doubts.texts.count || options->allow_incomplete))
        result.verdict = VERDICT_KEPT;
    check->verdict = MAX(check->verdict, result.verdict);
    if (!check->results.count && options->profile->ending == PROFILE_ENDING_EXIT &&
        options->profile->status && budget.kind == BUDGET_MAX)
        VEC_PUSH(check->notes.texts,
                 xasprintf("The program exited with status %u.", options->profile->status));
    VEC_PUSH(check->results, result);
    return true;
}

void check_free(struct check *check)
{
    VEC_EACH (result, check->results) {
        VEC_FREE(result->runtime);
        notes_free(&result->doubts);
        culprits_free(&result->culprits);
    }
    VEC_FREE(check->results);
    free(check->suppressed);
    notes_free(&check->notes);
}
