#include "query/annotation.h"

#include "base/memory.h"
#include "base/order.h"
#include "query/listing.h"
#include "query/numbering.h"
#include "query/path_groups.h"
#include "query/pattern.h"

#include <string.h>

/* The paths of the selection by line, and their costs. */
struct survey {
    struct places places;
    struct paths paths;
    int64_t *own, *cumulative; /* by path */
    uint32_t *function_of;     /* by place, its index in the annotation, or PROFILE_NONE */
    struct line_cost *lines;   /* by place */
};

/* The profile's texts are interned, so an address stands for a text. */
static void add_functions(struct annotation *annotation, struct survey *survey, const bool *wanted)
{
    const struct profile *profile = survey->places.profile;
    VEC_RESERVE(annotation->functions, 1);
    struct map names = {0}, texts = {0}, sources = {0}, functions = {0};
    for (size_t i = 0; wanted && i < profile->functions.count; i++)
        if (wanted[i])
            map_put(&names, (uintptr_t)profile_text(profile, profile->functions.items[i].name), 1);

    for (size_t i = 0; i < survey->places.all.count; i++) {
        struct place place = survey->places.all.items[i];
        survey->lines[i].line = place.line;
        survey->function_of[i] = PROFILE_NONE;
        if (wanted && !map_get(&names, (uintptr_t)place.name))
            continue;
        uint32_t file = number_key(&texts, (uintptr_t)place.file);
        uint32_t source =
            number_key(&sources, map_pair(file, number_key(&texts, (uintptr_t)place.module)));
        survey->function_of[i] =
            number_key(&functions, map_pair(number_key(&texts, (uintptr_t)place.name), source));
        place.line = 0;
        if (survey->function_of[i] == annotation->functions.count)
            VEC_PUSH(annotation->functions, (struct annotated_function){.place = place});
    }
    map_free(&functions);
    map_free(&sources);
    map_free(&texts);
    map_free(&names);
}

static void sum_functions(struct annotation *annotation, const struct survey *survey)
{
    struct path_groups groups = path_groups_begin(&survey->paths);
    for (size_t path = 1; path < survey->paths.all.count; path++) {
        uint32_t function = survey->function_of[survey->paths.all.items[path].place];
        if (function == PROFILE_NONE)
            continue;
        path_groups_put(&groups, path, function);
        annotation->functions.items[function].self += survey->own[path];
    }
    int64_t *sums = path_groups_sum(&groups, survey->cumulative);
    for (size_t group = 1; group < groups.keys.count; group++)
        annotation->functions.items[groups.keys.items[group]].value = sums[group];
    free(sums);
    path_groups_free(&groups);
}

static void sum_lines(const struct survey *survey)
{
    bool *outermost = paths_find_outermost(&survey->paths, survey->places.all.count);
    for (size_t path = 1; path < survey->paths.all.count; path++) {
        struct line_cost *line = &survey->lines[survey->paths.all.items[path].place];
        line->self += survey->own[path];
        line->value += outermost[path] ? survey->cumulative[path] : 0;
    }
    free(outermost);
}

static void find_callees(const struct survey *survey)
{
    const struct path *paths = survey->paths.all.items;
    struct path_groups calls = path_groups_begin(&survey->paths);
    struct map names = {0};
    VEC(const char *) callees = {0}; /* by group, from 1 */
    for (size_t path = 1; path < survey->paths.all.count; path++) {
        uint32_t caller = paths[paths[path].parent].place;
        if (!paths[path].parent || survey->function_of[caller] == PROFILE_NONE)
            continue;
        const char *name = survey->places.all.items[paths[path].place].name;
        uint64_t key = map_pair(caller, number_key(&names, (uintptr_t)name));
        if (path_groups_put(&calls, path, key) > callees.count)
            VEC_PUSH(callees, name);
    }
    int64_t *sums = path_groups_sum(&calls, survey->cumulative);
    for (size_t i = 0; i < callees.count; i++) {
        struct line_cost *line = &survey->lines[calls.keys.items[i + 1] >> 32];
        if (llabs(sums[i + 1]) > llabs(line->callee_value)) {
            line->callee = callees.items[i];
            line->callee_value = sums[i + 1];
        }
    }
    free(sums);
    VEC_FREE(callees);
    map_free(&names);
    path_groups_free(&calls);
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
static void gather_lines(struct annotation *annotation, const struct survey *survey)
{
    for (size_t i = 0; i < survey->places.all.count; i++)
        if (survey->function_of[i] != PROFILE_NONE &&
            (survey->lines[i].value || survey->lines[i].self))
            VEC_PUSH(annotation->functions.items[survey->function_of[i]].lines, survey->lines[i]);
    for (size_t i = annotation->functions.count; i--;) {
        struct annotated_function *function = &annotation->functions.items[i];
        if (function->lines.count)
            qsort(function->lines.items, function->lines.count, sizeof(struct line_cost),
                  compare_lines);
        else
            VEC_SWAP_REMOVE(annotation->functions, i);
    }
}

struct annotation annotation_build(const struct query *query, const struct metric *metric,
                                   const bool *wanted)
{
    struct survey survey = {.places = {.profile = query->profile, .by = BY_LINE}};
    survey.paths =
        paths_build(query, &survey.places, (struct path_options){.values = metric->values});
    survey.own = paths_sum_rows(&survey.paths, metric->values);
    survey.cumulative = paths_sum_rows(&survey.paths, metric->values);
    paths_accumulate(&survey.paths, survey.cumulative);
    survey.function_of = xcalloc(survey.places.all.count, sizeof *survey.function_of);
    survey.lines = xcalloc(survey.places.all.count, sizeof *survey.lines);

    struct annotation annotation = {0};
    add_functions(&annotation, &survey, wanted);
    sum_functions(&annotation, &survey);
    sum_lines(&survey);
    find_callees(&survey);
    gather_lines(&annotation, &survey);

    free(survey.lines);
    free(survey.function_of);
    free(survey.cumulative);
    free(survey.own);
    paths_free(&survey.paths);
    places_free(&survey.places);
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

char *annotation_explain_empty(const struct query *query, const bool *wanted)
{
    const struct profile *profile = query->profile;
    bool *stacks = stacks_through_functions(profile, wanted);
    bool folded = has_cost(query, stacks, query->metric.values);
    struct listing others = {0};
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name);
        if (strcmp(metric_base_name(name), name) == 0 && strcmp(name, query->metric.name) != 0 &&
            has_cost(query, stacks, column->values))
            listing_add(&others, name);
    }
    free(stacks);

    if (folded)
        return xstrdup("The functions that match are allocator wrappers, whose cost goes to their "
                       "callers. --keep-wrappers lists them, unless --alloc-fn names them.");
    if (others.length)
        return xasprintf("The functions that match have no cost by the metric %s. Try --metric "
                         "with one of: %s.",
                         query->metric.name, listing_finish(&others));
    return xasprintf("The functions that match have no cost%s.",
                     query_is_filtered(query) ? " in the stacks that the filters leave" : "");
}
