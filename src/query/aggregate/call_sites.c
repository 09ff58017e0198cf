#include "query/aggregate/call_sites.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"
#include "query/aggregate/paths.h"

struct builder {
    struct call_sites sites;
    struct paths paths;
    uint32_t *function_of_line;
    struct map numbers;
    uint32_t *own_site, *entry_site; /* by path: the index plus 1, or 0 for none */
};

/* Places' texts are interned, so their addresses identify them. */
static void find_functions(struct builder *builder)
{
    struct call_sites *sites = &builder->sites;
    const struct place *lines = sites->lines.all.items;
    struct map texts = {0}, functions = {0}, line_counts = {0};
    builder->function_of_line = xcalloc(sites->lines.all.count, sizeof(uint32_t));
    for (uint32_t line = 0; line < sites->lines.all.count; line++) {
        uint64_t key = map_pair(number_key(&texts, (uintptr_t)lines[line].name),
                                number_key(&texts, (uintptr_t)lines[line].module));
        uint32_t function = builder->function_of_line[line] = number_key(&functions, key);
        if (function == sites->functions.count)
            VEC_PUSH(sites->functions, line);

        uint32_t *home = &sites->functions.items[function];
        uint64_t in_file = map_pair(function, number_key(&texts, (uintptr_t)lines[line].file));
        uint64_t in_home = map_pair(function, number_key(&texts, (uintptr_t)lines[*home].file));
        map_put(&line_counts, in_file, map_get(&line_counts, in_file) + 1);
        if (in_file == in_home ? lines[line].line && lines[line].line - 1 < lines[*home].line - 1
                               : map_get(&line_counts, in_file) > map_get(&line_counts, in_home))
            *home = line;
    }
    map_free(&line_counts);
    map_free(&functions);
    map_free(&texts);
}

static uint32_t number_site(struct builder *builder, uint32_t line, uint32_t callee)
{
    uint32_t number = map_number(&builder->numbers, map_pair(line, callee));
    if (number > builder->sites.all.count) {
        uint32_t function = line == CALL_SITE_NONE ? line : builder->function_of_line[line];
        VEC_PUSH(builder->sites.all, (struct call_site){function, line, callee, NULL, 0});
    }
    return number;
}

static void find_sites(struct builder *builder)
{
    const struct paths *paths = &builder->paths;
    builder->own_site = xcalloc(paths->all.count, sizeof(uint32_t));
    builder->entry_site = xcalloc(paths->all.count, sizeof(uint32_t));
    for (size_t row = 0; row < paths->row_count; row++) {
        uint32_t leaf = paths->of_row[row];
        if (leaf)
            builder->own_site[leaf] =
                number_site(builder, paths->all.items[leaf].place, CALL_SITE_NONE);
    }
    uint32_t *functions = xcalloc(paths->all.count, sizeof *functions);
    for (size_t i = 1; i < paths->all.count; i++)
        functions[i] = builder->function_of_line[paths->all.items[i].place];
    bool *first = paths_find_outermost(paths, functions, builder->sites.functions.count);
    for (size_t i = 1; i < paths->all.count; i++) {
        struct path path = paths->all.items[i];
        uint32_t caller = path.parent ? paths->all.items[path.parent].place : CALL_SITE_NONE;
        if (first[i])
            builder->entry_site[i] = number_site(builder, caller, functions[i]);
    }
    free(first);
    free(functions);
}

static void add_calls(struct builder *builder, const int64_t *calls)
{
    const struct paths *paths = &builder->paths;
    for (size_t row = 0; row < paths->row_count; row++) {
        if (!calls[row] || !paths->of_row[row])
            continue;
        struct path path = paths->all.items[paths->of_row[row]];
        uint32_t caller = path.parent ? paths->all.items[path.parent].place : CALL_SITE_NONE;
        uint32_t number = number_site(builder, caller, builder->function_of_line[path.place]);
        builder->sites.all.items[number - 1].calls += calls[row];
    }
}

/* Frees the sums. */
static void charge(const struct builder *builder, const uint32_t *site_of_path, int64_t *sums,
                   int64_t *values, size_t stride)
{
    for (size_t path = 1; path < builder->paths.all.count; path++)
        if (site_of_path[path])
            values[(site_of_path[path] - 1) * stride] += sums[path];
    free(sums);
}

static int compare_sites(const void *left, const void *right)
{
    const struct call_site *a = left, *b = right;
    uint64_t a_key = map_pair(a->function, a->line), b_key = map_pair(b->function, b->line);
    return a_key != b_key ? ORDER(a_key, b_key) : ORDER(b->callee, a->callee);
}

struct call_sites call_sites_build(const struct query *query, const struct metric *metrics,
                                   size_t metric_count, const int64_t *calls)
{
    struct builder builder = {.sites.lines = {.profile = query->profile, .by = BY_LINE}};
    struct call_sites *sites = &builder.sites;
    int64_t *has_value = xcalloc(query->profile->rows.count, sizeof *has_value);
    for (size_t i = 0; i < metric_count; i++)
        for (size_t row = 0; row < query->profile->rows.count; row++)
            has_value[row] |= metrics[i].values[row] | (calls ? calls[row] : 0);
    builder.paths = paths_build(query, &sites->lines, (struct path_options){.values = has_value});
    free(has_value);
    find_functions(&builder);
    find_sites(&builder);
    if (calls)
        add_calls(&builder, calls);

    sites->values = xcalloc(sites->all.count * metric_count, sizeof *sites->values);
    for (size_t i = 0; i < metric_count; i++) {
        const int64_t *by_row = metrics[i].values;
        charge(&builder, builder.own_site, paths_sum_rows(&builder.paths, by_row),
               sites->values + i, metric_count);
        charge(&builder, builder.entry_site, paths_sum_through(&builder.paths, by_row),
               sites->values + i, metric_count);
    }
    for (size_t i = 0; i < sites->all.count; i++)
        sites->all.items[i].values = sites->values + i * metric_count;
    if (sites->all.count)
        qsort(sites->all.items, sites->all.count, sizeof *sites->all.items, compare_sites);

    free(builder.entry_site);
    free(builder.own_site);
    map_free(&builder.numbers);
    free(builder.function_of_line);
    paths_free(&builder.paths);
    return builder.sites;
}

void call_sites_free(struct call_sites *sites)
{
    places_free(&sites->lines);
    VEC_FREE(sites->functions);
    VEC_FREE(sites->all);
    free(sites->values);
}
