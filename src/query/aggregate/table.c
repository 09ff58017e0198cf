#include "query/aggregate/table.h"

#include "base/memory.h"
#include "query/aggregate/paths.h"
#include "query/select/runtime_blocks.h"
#include "query/select/scan_totals.h"
#include "query/select/selection.h"

struct placed_row {
    uint32_t row, place;
};

/* Which places each row counts for. */
struct attribution {
    const struct query *query;
    struct places places;
    VEC(struct placed_row) rows; /* those that were not left out */
    struct paths paths;          /* these two only for cumulative costs */
    bool *outermost;
};

/* Rows whose value is 0 are left out, unless `values` is NULL. */
static struct attribution attribute(const struct query *query, const int64_t *values,
                                    struct table_options options)
{
    struct attribution result = {query, .places = {.profile = query->profile, .by = options.by}};
    VEC_RESERVE(result.places.all, 1);
    for (uint32_t row = 0, count = (uint32_t)query->profile->rows.count; row < count; row++)
        if (values ? values[row] : query->row_selected[row])
            VEC_PUSH(result.rows,
                     (struct placed_row){row, places_of_row(&result.places, query, row)});
    if (options.cumulative && grouping_follows_stacks(options.by)) {
        result.paths = paths_build(query, &result.places, (struct path_options){values, true});
        result.outermost = paths_find_outermost(&result.paths, NULL, result.places.all.count);
    }
    return result;
}

static void attribution_free(struct attribution *attribution)
{
    places_free(&attribution->places);
    VEC_FREE(attribution->rows);
    paths_free(&attribution->paths);
    free(attribution->outermost);
}

static int64_t *sum_self(const struct attribution *attribution, const int64_t *values)
{
    int64_t *sums = xcalloc(attribution->places.all.count, sizeof *sums);
    VEC_EACH (counted, attribution->rows)
        sums[counted->place] += values[counted->row];
    return sums;
}

/* By place, the figure that the table ranks by. */
static int64_t *sum_ranked(const struct attribution *attribution, const int64_t *values)
{
    if (!attribution->outermost)
        return sum_self(attribution, values);
    const struct paths *paths = &attribution->paths;
    int64_t *by_path = paths_sum_through(paths, values);
    int64_t *sums = xcalloc(attribution->places.all.count, sizeof *sums);
    for (size_t path = 1; path < paths->all.count; path++)
        if (attribution->outermost[path])
            sums[paths->all.items[path].place] += by_path[path];
    free(by_path);
    return sums;
}

/* `shown` holds the number of each table row's place. */
static void add_histograms(struct table *table, const struct attribution *attribution,
                           const uint32_t *shown)
{
    const struct profile *profile = attribution->query->profile;
    VEC_EACH (row, table->rows)
        row->histograms = histograms_empty(profile);
    struct histograms whole = histograms_of_selection(attribution->query);
    for (size_t kind = 0; kind < whole.count; kind++) {
        for (size_t bin = 0; bin < whole.items[kind].bin_count; bin++) {
            if (!whole.items[kind].counts[bin])
                continue;
            int64_t *values = histogram_bin_by_row(profile, kind, bin);
            int64_t *sums = sum_ranked(attribution, values);
            for (size_t i = 0; i < table->rows.count; i++)
                histogram_add(&table->rows.items[i].histograms.items[kind], bin, sums[shown[i]]);
            free(sums);
            free(values);
        }
    }
    histograms_free(&whole);
}

static void add_intervals(struct table *table, const struct attribution *attribution,
                          const struct metric *metric, const uint32_t *shown)
{
    const struct profile *profile = attribution->query->profile;
    int64_t *variances = estimate_variances(profile, metric);
    if (!variances)
        return;
    int64_t *sums = sum_ranked(attribution, variances);
    for (size_t i = 0; i < table->rows.count; i++)
        table->rows.items[i].interval =
            estimate_interval(profile, metric, table->rows.items[i].value, sums[shown[i]]);
    table->has_intervals = true;
    free(sums);
    free(variances);
}

/* A row on its way to the root. */
struct climber {
    struct call call;
    int64_t value;
    uint32_t place;
};

/* Moves each climber to its caller, and keeps those in the costliest one. Returns how many. */
static size_t climb(const struct query *query, struct places *callers, struct climber *climbers,
                    size_t count, struct table_caller *costliest)
{
    int64_t *sums = xcalloc(callers->all.count + count, sizeof *sums);
    uint32_t best = PROFILE_NONE;
    for (struct climber *climber = climbers; climber < climbers + count; climber++) {
        if (climber->call.stack)
            climber->call = shown_caller(query, climber->call);
        if (!climber->call.stack)
            continue;
        uint32_t place = climber->place = places_of_call(callers, climber->call);
        sums[place] += climber->value;
        if (best == PROFILE_NONE ||
            (best != place && compare_costs(sums[place], &callers->all.items[place], sums[best],
                                            &callers->all.items[best]) < 0))
            best = place;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (climbers[i].call.stack && climbers[i].place == best)
            climbers[kept++] = climbers[i];
    if (best != PROFILE_NONE)
        *costliest = (struct table_caller){callers->all.items[best].name, sums[best]};
    free(sums);
    return kept;
}

static void add_callers(struct table *table, const struct attribution *attribution,
                        const int64_t *values, const uint32_t *shown)
{
    const struct query *query = attribution->query;
    struct places callers = {.profile = query->profile, .by = BY_NAME};
    VEC(struct climber) climbers = {0};
    for (size_t i = 0; i < table->rows.count; i++) {
        struct table_row *table_row = &table->rows.items[i];
        climbers.count = 0;
        VEC_EACH (counted, attribution->rows)
            if (counted->place == shown[i] && values[counted->row])
                VEC_PUSH(climbers, (struct climber){row_site(query, counted->row),
                                                    values[counted->row], shown[i]});
        while (table_row->caller_count < TABLE_MAX_CALLERS &&
               (climbers.count = climb(query, &callers, climbers.items, climbers.count,
                                       &table_row->callers[table_row->caller_count])))
            table_row->caller_count++;
    }
    VEC_FREE(climbers);
    places_free(&callers);
}

/* Adds the rows, and returns the numbers of all places in order. */
static uint32_t *add_rows(struct table *table, const struct attribution *attribution,
                          const int64_t *values)
{
    const struct place *places = attribution->places.all.items;
    int64_t *self = sum_self(attribution, values), *ranked = sum_ranked(attribution, values);
    size_t count;
    uint32_t *order = places_rank(&attribution->places, ranked, &count);
    size_t max_rows = table->options.max_rows;
    if (!max_rows || (table->options.names_last && count == max_rows + 1))
        max_rows = count;

    for (size_t rank = 0; rank < count; rank++) {
        uint32_t place = order[rank];
        if (rank < max_rows && share_of(ranked[place], table->total) >= table->options.threshold) {
            VEC_PUSH(table->rows, (struct table_row){.place = places[place],
                                                     .value = ranked[place],
                                                     .self = self[place]});
        } else {
            table->other_count++;
            table->other_self += self[place];
        }
    }
    free(ranked);
    free(self);
    return order;
}

static void add_parts(struct table *table, const struct attribution *attribution,
                      const struct metric *metric, const uint32_t *shown)
{
    int64_t *runtime = runtime_part_of(attribution->query, metric);
    int64_t *values = runtime ? runtime : indirect_part_of(attribution->query, metric);
    int64_t *sums = values ? sum_ranked(attribution, values) : NULL;
    for (size_t i = 0; sums && i < table->rows.count; i++) {
        struct table_row *row = &table->rows.items[i];
        *(runtime ? &row->runtime : &row->indirect) = sums[shown[i]];
        /* A process or a module is not worth a label for the start-up pool in it. */
        if (!metric_table[metric->id].has_leaks && row->runtime != row->value)
            row->runtime = 0;
    }
    free(sums);
    free(values);
}

static void mark_foreign_rows(struct table *table, const struct attribution *attribution,
                              const struct metric *metric, const uint32_t *shown)
{
    int64_t *values = foreign_part_of(attribution->query, metric);
    int64_t *sums = values ? sum_ranked(attribution, values) : NULL;
    for (size_t i = 0; sums && i < table->rows.count; i++)
        table->rows.items[i].is_foreign = sums[shown[i]] == table->rows.items[i].value;
    free(sums);
    free(values);
}

struct table table_build(const struct query *query, const struct metric *metric,
                         struct table_options options)
{
    struct table table = {.options = options,
                          .total = metric->total,
                          .wider_total = metric_wider_total(metric),
                          .metric = metric->name,
                          .unit = metric->unit};
    struct attribution attribution =
        attribute(query, options.histograms ? NULL : metric->values, options);
    uint32_t *order = add_rows(&table, &attribution, metric->values);
    add_intervals(&table, &attribution, metric, order);
    add_parts(&table, &attribution, metric, order);
    mark_foreign_rows(&table, &attribution, metric, order);
    if (options.by == BY_FUNCTION)
        table.calls = call_figures_new(query, metric->id);
    VEC_EACH (row, table.rows)
        row->is_partial = metric->id == METRIC_ID_CALLS &&
                          call_figures_of(table.calls, &row->place).state == CALLS_PARTIAL;
    if (options.histograms)
        add_histograms(&table, &attribution, order);
    if (options.callers)
        add_callers(&table, &attribution, metric->values, order);
    free(order);
    attribution_free(&attribution);
    return table;
}

void table_free(struct table *table)
{
    VEC_EACH (row, table->rows)
        histograms_free(&row->histograms);
    VEC_FREE(table->rows);
    call_figures_free(table->calls);
}
