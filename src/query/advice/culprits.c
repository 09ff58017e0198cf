#include "query/advice/check.h"

#include "base/memory.h"
#include "query/aggregate/paths.h"

/* The stacks of a query as paths of lines, and the costliest that ends in each line. */
struct stacks {
    const struct query *query;
    struct places lines;
    struct paths paths;
    struct ending {
        size_t row, count;
        int64_t value;
    } * endings; /* by line */
};

static struct stacks stacks_build(const struct query *query)
{
    struct stacks stacks = {.query = query, .lines = {.profile = query->profile, .by = BY_LINE}};
    stacks.paths =
        paths_build(query, &stacks.lines, (struct path_options){query->metric.values, true});
    stacks.endings = xcalloc(stacks.lines.all.count, sizeof *stacks.endings);
    int64_t *sums = paths_sum_rows(&stacks.paths, query->metric.values);
    for (size_t row = 0; row < query->profile->rows.count; row++) {
        uint32_t path = stacks.paths.of_row[row];
        if (!sums[path])
            continue;
        struct ending *ending = &stacks.endings[stacks.paths.all.items[path].place];
        ending->count++;
        if (sums[path] > ending->value)
            *ending = (struct ending){row, ending->count, sums[path]};
        sums[path] = 0;
    }
    free(sums);
    return stacks;
}

static void stacks_free(struct stacks *stacks)
{
    free(stacks->endings);
    paths_free(&stacks->paths);
    places_free(&stacks->lines);
}

static struct culprit make_culprit(const struct stacks *stacks, const struct place *place,
                                   int64_t value)
{
    const struct profile *profile = stacks->query->profile;
    const struct place *lines = stacks->lines.all.items;
    struct culprit culprit = {.value = value};
    for (size_t line = 0; line < stacks->lines.all.count; line++) {
        const struct ending *ending = &stacks->endings[line];
        if (!ending->count || compare_costs(0, &lines[line], 0, place) != 0)
            continue;
        culprit.stack_count = ending->count;
        culprit.process = &profile->processes.items[row_process(profile, ending->row)];
        const struct path *paths = stacks->paths.all.items;
        for (uint32_t path = stacks->paths.of_row[ending->row]; path; path = paths[path].parent)
            VEC_PUSH(culprit.frames, lines[paths[path].place]);
        return culprit;
    }
    /* It stands for several lines, as a rebuilt module's code without symbols does. */
    VEC_PUSH(culprit.frames, *place);
    return culprit;
}

struct culprits culprits_of_cost(const struct query *query, size_t max_count)
{
    struct table table = table_build(query, &query->metric,
                                     (struct table_options){.by = BY_LINE, .max_rows = max_count});
    struct culprits culprits = {.other_count = table.other_count, .other_value = table.other_self};
    struct stacks stacks = stacks_build(query);
    VEC_EACH (row, table.rows)
        VEC_PUSH(culprits.largest, make_culprit(&stacks, &row->place, row->value));
    stacks_free(&stacks);
    table_free(&table);
    return culprits;
}

struct culprits culprits_of_growth(const struct query *new, const struct diff *by_line,
                                   size_t max_count)
{
    struct culprits culprits = {.other_count = by_line->other_count,
                                .other_value = change_amount(by_line->other_self)};
    struct stacks stacks = stacks_build(new);
    VEC_EACH (row, by_line->rows) {
        int64_t growth = change_amount(row->self);
        if (growth > 0 && (!max_count || culprits.largest.count < max_count)) {
            VEC_PUSH(culprits.largest, make_culprit(&stacks, &row->place, growth));
        } else {
            culprits.other_count++;
            culprits.other_value += growth;
        }
    }
    stacks_free(&stacks);
    return culprits;
}

void culprits_free(struct culprits *culprits)
{
    VEC_EACH (culprit, culprits->largest)
        VEC_FREE(culprit->frames);
    VEC_FREE(culprits->largest);
}
