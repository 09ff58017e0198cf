#include "query/call_sites.h"

#include "base/memory.h"
#include "base/order.h"
#include "query/paths.h"

struct builder {
    struct call_sites sites;
    struct paths paths;
    uint32_t *function_of_line;
    struct map numbers;
    uint32_t *own_site, *entry_site; /* by path: the index plus 1, or 0 for none */
};

/* Places' texts are interned, so their addresses identify them. */
static uint32_t number_text(struct map *texts, const char *text)
{
    return map_number(texts, (uintptr_t)text);
}

static void find_functions(struct builder *builder)
{
    struct call_sites *sites = &builder->sites;
    const struct place *lines = sites->lines.all.items;
    struct map texts = {0}, functions = {0}, line_counts = {0};
    builder->function_of_line = xcalloc(sites->lines.all.count, sizeof(uint32_t));
    for (uint32_t line = 0; line < sites->lines.all.count; line++) {
        uint64_t key = map_pair(number_text(&texts, lines[line].name),
                                number_text(&texts, lines[line].module));
        uint32_t function = builder->function_of_line[line] = map_number(&functions, key) - 1;
        if (function == sites->functions.count)
            VEC_PUSH(sites->functions, line);

        uint32_t *home = &sites->functions.items[function];
        uint64_t in_file = map_pair(function, number_text(&texts, lines[line].file));
        uint64_t in_home = map_pair(function, number_text(&texts, lines[*home].file));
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
        VEC_PUSH(builder->sites.all, (struct call_site){function, line, callee, NULL});
    }
    return number;
}

static bool *find_first_entries(const struct builder *builder)
{
    struct paths by_function = {0};
    VEC_PUSH(by_function.all, builder->paths.all.items[0]);
    for (size_t i = 1; i < builder->paths.all.count; i++) {
        struct path path = builder->paths.all.items[i];
        VEC_PUSH(by_function.all,
                 (struct path){path.parent, builder->function_of_line[path.place]});
    }
    bool *first = paths_find_outermost(&by_function, builder->sites.functions.count);
    paths_free(&by_function);
    return first;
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
    bool *first = find_first_entries(builder);
    for (size_t i = 1; i < paths->all.count; i++) {
        struct path path = paths->all.items[i];
        uint32_t caller = path.parent ? paths->all.items[path.parent].place : CALL_SITE_NONE;
        if (first[i])
            builder->entry_site[i] =
                number_site(builder, caller, builder->function_of_line[path.place]);
    }
    free(first);
}

static void charge(const struct builder *builder, const uint32_t *site_of_path, const int64_t *sums,
                   int64_t *values, size_t stride)
{
    for (size_t path = 1; path < builder->paths.all.count; path++)
        if (site_of_path[path])
            values[(site_of_path[path] - 1) * stride] += sums[path];
}

static int compare_sites(const void *left, const void *right)
{
    const struct call_site *a = left, *b = right;
    uint64_t a_key = map_pair(a->function, a->line), b_key = map_pair(b->function, b->line);
    return a_key != b_key ? ORDER(a_key, b_key) : ORDER(b->callee, a->callee);
}

struct call_sites call_sites_build(const struct query *query, const struct metric *metrics,
                                   size_t metric_count)
{
    struct builder builder = {.sites.lines = {.profile = query->profile, .by = BY_LINE}};
    struct call_sites *sites = &builder.sites;
    int64_t *has_value = xcalloc(query->profile->rows.count, sizeof *has_value);
    for (size_t i = 0; i < metric_count; i++)
        for (size_t row = 0; row < query->profile->rows.count; row++)
            has_value[row] |= metrics[i].values[row];
    builder.paths = paths_build(query, &sites->lines, (struct path_options){.values = has_value});
    free(has_value);
    find_functions(&builder);
    find_sites(&builder);

    sites->values = xcalloc(sites->all.count * metric_count, sizeof *sites->values);
    for (size_t i = 0; i < metric_count; i++) {
        int64_t *sums = paths_sum_rows(&builder.paths, metrics[i].values);
        charge(&builder, builder.own_site, sums, sites->values + i, metric_count);
        paths_accumulate(&builder.paths, sums);
        charge(&builder, builder.entry_site, sums, sites->values + i, metric_count);
        free(sums);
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
