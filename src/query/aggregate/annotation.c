#include "query/aggregate/annotation.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"
#include "query/aggregate/paths.h"
#include "query/select/selection.h"

#include <string.h>
#include <sys/param.h>

/* The paths of the selection by line, and their costs. */
struct path_costs {
    struct places places;
    struct paths paths;
    int64_t *cumulative;     /* by path */
    uint32_t *function_of;   /* by place, its index in the annotation, or PROFILE_NONE */
    struct line_cost *lines; /* by place */
};

/* The profile's texts are interned, so an address stands for a text. */
static void add_functions(struct annotation *annotation, struct path_costs *costs,
                          const bool *wanted)
{
    const struct profile *profile = costs->places.profile;
    VEC_RESERVE(annotation->functions, 1);
    struct map names = {0}, texts = {0}, sources = {0}, functions = {0};
    for (size_t i = 0; wanted && i < profile->functions.count; i++)
        if (wanted[i])
            map_put(&names, (uintptr_t)profile_text(profile, profile->functions.items[i].name), 1);

    for (size_t i = 0; i < costs->places.all.count; i++) {
        struct place place = costs->places.all.items[i];
        costs->lines[i].line = place.line;
        costs->function_of[i] = PROFILE_NONE;
        if (wanted && !map_get(&names, (uintptr_t)place.name))
            continue;
        uint32_t file = number_key(&texts, (uintptr_t)place.file);
        uint32_t source =
            number_key(&sources, map_pair(file, number_key(&texts, (uintptr_t)place.module)));
        costs->function_of[i] =
            number_key(&functions, map_pair(number_key(&texts, (uintptr_t)place.name), source));
        place.line = 0;
        if (costs->function_of[i] == annotation->functions.count)
            VEC_PUSH(annotation->functions, (struct annotated_function){.place = place});
    }
    map_free(&functions);
    map_free(&sources);
    map_free(&texts);
    map_free(&names);
}

static void sum_functions(struct annotation *annotation, const struct path_costs *costs)
{
    size_t count = annotation->functions.count;
    uint32_t *groups = xcalloc(costs->paths.all.count, sizeof *groups);
    /* One more group holds the functions that are not wanted. */
    for (size_t path = 1; path < costs->paths.all.count; path++)
        groups[path] = MIN(costs->function_of[costs->paths.all.items[path].place], count);
    int64_t *sums = paths_sum_groups(&costs->paths, groups, count + 1, costs->cumulative);
    for (size_t i = 0; i < count; i++)
        annotation->functions.items[i].value = sums[i];
    free(sums);
    free(groups);
}

static void sum_lines(const struct path_costs *costs, const int64_t *values)
{
    const struct paths *paths = &costs->paths;
    int64_t *sums = paths_sum_groups(paths, NULL, costs->places.all.count, costs->cumulative);
    for (size_t place = 0; place < costs->places.all.count; place++)
        costs->lines[place].value = sums[place];
    for (size_t row = 0; row < paths->row_count; row++)
        if (paths->of_row[row])
            costs->lines[paths->all.items[paths->of_row[row]].place].self += values[row];
    free(sums);
}

static void find_callees(const struct path_costs *costs)
{
    const struct path *paths = costs->paths.all.items;
    uint32_t *groups = xcalloc(costs->paths.all.count, sizeof *groups); /* 0: no wanted call */
    struct map names = {0}, calls = {0};
    VEC(uint32_t) examples = {0}; /* by group, from 1: one of its paths */
    for (uint32_t path = 1; path < costs->paths.all.count; path++) {
        uint32_t caller = paths[paths[path].parent].place;
        if (!paths[path].parent || costs->function_of[caller] == PROFILE_NONE)
            continue;
        const char *name = costs->places.all.items[paths[path].place].name;
        groups[path] = map_number(&calls, map_pair(caller, number_key(&names, (uintptr_t)name)));
        if (groups[path] > examples.count)
            VEC_PUSH(examples, path);
    }
    int64_t *sums = paths_sum_groups(&costs->paths, groups, calls.count + 1, costs->cumulative);
    VEC_EACH (path, examples) {
        struct line_cost *line = &costs->lines[paths[paths[*path].parent].place];
        if (llabs(sums[groups[*path]]) > llabs(line->callee_value)) {
            line->callee = costs->places.all.items[paths[*path].place].name;
            line->callee_value = sums[groups[*path]];
        }
    }
    free(sums);
    VEC_FREE(examples);
    map_free(&calls);
    map_free(&names);
    free(groups);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    return ORDER(a->line, b->line);
}

static int compare_functions(const void *left, const void *right, void *cumulative)
{
    const struct annotated_function *a = left, *b = right;
    if (!*(const bool *)cumulative && a->self != b->self)
        return a->self > b->self ? -1 : 1;
    return compare_costs(a->value, &a->place, b->value, &b->place);
}

void annotation_rank(struct annotation *annotation, bool cumulative)
{
    qsort_r(annotation->functions.items, annotation->functions.count,
            sizeof(struct annotated_function), compare_functions, &cumulative);
}

/* In a difference of two profiles, costs can cancel out and leave a function with no line. */
static void gather_lines(struct annotation *annotation, const struct path_costs *costs)
{
    for (size_t i = 0; i < costs->places.all.count; i++)
        if (costs->function_of[i] != PROFILE_NONE &&
            (costs->lines[i].value || costs->lines[i].self))
            VEC_PUSH(annotation->functions.items[costs->function_of[i]].lines, costs->lines[i]);
    for (size_t i = annotation->functions.count; i--;) {
        struct annotated_function *function = &annotation->functions.items[i];
        VEC_EACH (line, function->lines)
            function->self += line->self;
        if (function->lines.count)
            qsort(function->lines.items, function->lines.count, sizeof(struct line_cost),
                  compare_lines);
        else
            VEC_SWAP_REMOVE(annotation->functions, i);
    }
}

/* A line that makes calls gets an entry even if no sample fell there. */
static void add_calls(struct annotated_function *function, const struct call_figures *figures)
{
    function->calls = call_figures_of(figures, &function->place);
    for (size_t i = 0; !figures->is_metric && i < figures->lines.all.count; i++) {
        const struct place *place = &figures->lines.all.items[i];
        if (place->name != function->place.name || place->file != function->place.file ||
            place->module != function->place.module)
            continue;
        size_t at = 0;
        while (at < function->lines.count && function->lines.items[at].line != place->line)
            at++;
        if (at == function->lines.count)
            VEC_PUSH(function->lines, (struct line_cost){.line = place->line});
        function->lines.items[at].calls = figures->line_calls.items[i];
    }
    VEC_SORT(function->lines, compare_lines);
}

struct annotation annotation_build(const struct query *query, const struct metric *metric,
                                   const bool *wanted)
{
    struct path_costs costs = {.places = {.profile = query->profile, .by = BY_LINE}};
    costs.paths =
        paths_build(query, &costs.places, (struct path_options){.values = metric->values});
    costs.cumulative = paths_sum_through(&costs.paths, metric->values);
    costs.function_of = xcalloc(costs.places.all.count, sizeof *costs.function_of);
    costs.lines = xcalloc(costs.places.all.count, sizeof *costs.lines);

    struct annotation annotation = {0};
    add_functions(&annotation, &costs, wanted);
    sum_functions(&annotation, &costs);
    sum_lines(&costs, metric->values);
    find_callees(&costs);
    gather_lines(&annotation, &costs);
    struct call_figures *figures = call_figures_new(query, metric->id);
    for (size_t i = 0; figures && i < annotation.functions.count; i++)
        add_calls(&annotation.functions.items[i], figures);
    call_figures_free(figures);

    free(costs.lines);
    free(costs.function_of);
    free(costs.cumulative);
    paths_free(&costs.paths);
    places_free(&costs.places);
    return annotation;
}

void annotation_free(struct annotation *annotation)
{
    VEC_EACH (function, annotation->functions)
        VEC_FREE(function->lines);
    VEC_FREE(annotation->functions);
}

static bool has_cost(const struct query *query, const bool *stacks, const int64_t *values)
{
    for (size_t row = 0; row < query->profile->rows.count; row++)
        if (values[row] && query->row_selected[row] &&
            stacks[query->profile->rows.items[row].stack])
            return true;
    return false;
}

void annotation_explain_empty(struct notes *notes, const struct query *query, const bool *wanted)
{
    const struct profile *profile = query->profile;
    bool *stacks = stacks_through_functions(profile, wanted);
    bool folded = has_cost(query, stacks, query->metric.values);
    struct listing others = {0};
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name);
        if (strcmp(column_base_name(name), name) == 0 && strcmp(name, query->metric.name) != 0 &&
            has_cost(query, stacks, column->values))
            listing_add(&others, name);
    }
    free(stacks);

    if (folded)
        notes_add(notes, NOTE_SELECTION,
                  "The functions that match are allocator wrappers, whose cost goes to their "
                  "callers. --keep-wrappers lists them, unless --alloc-fn names them.");
    else if (others.length)
        notes_add(notes, NOTE_SELECTION,
                  "The functions that match have no cost by the metric %s. Try --metric "
                  "with one of: %s.",
                  query->metric.name, listing_finish(&others));
    else
        notes_add(notes, NOTE_SELECTION, "The functions that match have no cost%s.",
                  query_is_filtered(query) ? " in the stacks that the filters leave" : "");
}
