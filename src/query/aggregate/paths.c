#include "query/aggregate/paths.h"

#include "base/memory.h"

struct builder {
    const struct query *query;
    struct paths paths;
    struct places *places;
    bool merge_repeats;
    struct map by_parent_and_place;
    uint32_t *of_stack; /* with all the frames of its location */
};

static uint32_t extend(struct builder *builder, uint32_t parent, struct call call)
{
    uint32_t place = places_of_call(builder->places, call);
    if (builder->merge_repeats && builder->paths.all.items[parent].place == place)
        return parent;
    uint32_t path = map_number(&builder->by_parent_and_place, map_pair(parent, place));
    if (path == builder->paths.all.count)
        VEC_PUSH(builder->paths.all, (struct path){parent, place});
    return path;
}

static uint32_t extend_if_shown(struct builder *builder, uint32_t parent, struct call call)
{
    return query_shows(builder->query, call) ? extend(builder, parent, call) : parent;
}

/* The path of a call's callers. That of its parent stack must be known. */
static uint32_t path_above(struct builder *builder, struct call call)
{
    if (!call.stack)
        return 0;
    const struct profile *profile = builder->places->profile;
    const struct profile_location *location = stack_location(profile, call.stack);
    uint32_t path = builder->of_stack[profile->stacks.items[call.stack].parent];
    for (uint32_t frame = location->first_frame + location->frame_count; --frame > call.frame;)
        path = extend_if_shown(builder, path, (struct call){call.stack, frame});
    return path;
}

static bool is_wanted(const struct query *query, const int64_t *values, size_t row)
{
    return query->row_selected[row] && (!values || values[row]);
}

static void add_calling_stacks(struct builder *builder, const struct query *query,
                               const int64_t *values)
{
    const struct profile *profile = query->profile;
    bool *calls = xcalloc(profile->stacks.count, sizeof *calls);
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (!is_wanted(query, values, row))
            continue;
        uint32_t stack = row_site(query, row).stack;
        while (stack && !calls[stack = profile->stacks.items[stack].parent])
            calls[stack] = true;
    }
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (!calls[stack])
            continue;
        struct call call = innermost_call(profile, stack);
        builder->of_stack[stack] = extend_if_shown(builder, path_above(builder, call), call);
    }
    free(calls);
}

struct paths paths_build(const struct query *query, struct places *places,
                         struct path_options options)
{
    size_t row_count = query->profile->rows.count;
    struct builder builder = {
        .query = query,
        .paths = {.of_row = xcalloc(row_count, sizeof(uint32_t)), .row_count = row_count},
        .places = places,
        .merge_repeats = options.merge_repeats,
        .of_stack = xcalloc(query->profile->stacks.count, sizeof(uint32_t)),
    };
    VEC_PUSH(builder.paths.all, (struct path){PROFILE_NONE, PROFILE_NONE});
    add_calling_stacks(&builder, query, options.values);
    for (size_t row = 0; row < row_count; row++) {
        if (!is_wanted(query, options.values, row))
            continue;
        struct call site = row_site(query, row);
        builder.paths.of_row[row] = extend(&builder, path_above(&builder, site), site);
    }
    free(builder.of_stack);
    map_free(&builder.by_parent_and_place);
    return builder.paths;
}

void paths_free(struct paths *paths)
{
    VEC_FREE(paths->all);
    free(paths->of_row);
}

int64_t *paths_sum_rows(const struct paths *paths, const int64_t *values)
{
    int64_t *sums = xcalloc(paths->all.count, sizeof *sums);
    for (size_t row = 0; row < paths->row_count; row++)
        if (paths->of_row[row])
            sums[paths->of_row[row]] += values[row];
    return sums;
}

/* Adds to each path's sum those of all the paths that continue it. */
static int64_t *accumulate(const struct paths *paths, int64_t *sums)
{
    for (size_t path = paths->all.count; path-- > 1;)
        sums[paths->all.items[path].parent] += sums[path];
    return sums;
}

int64_t *paths_sum_through(const struct paths *paths, const int64_t *values)
{
    return accumulate(paths, paths_sum_rows(paths, values));
}

/* In depth-first order a path and all that continue it are one range, so a group is met anew only
 * past the range where it was last met anew. */
bool *paths_find_outermost(const struct paths *paths, const uint32_t *groups, size_t group_count)
{
    size_t count = paths->all.count;
    int64_t *sizes = xcalloc(count, sizeof *sizes);
    for (size_t path = 0; path < count; path++)
        sizes[path] = 1;
    accumulate(paths, sizes);

    uint32_t *order = xcalloc(count, sizeof *order), *next_free = xcalloc(count, sizeof *next_free);
    next_free[0] = 1;
    for (uint32_t path = 1; path < count; path++) {
        uint32_t *position = &next_free[paths->all.items[path].parent];
        order[*position] = path;
        next_free[path] = *position + 1;
        *position += (uint32_t)sizes[path];
    }

    bool *outermost = xcalloc(count, sizeof *outermost);
    size_t *range_ends = xcalloc(group_count, sizeof *range_ends);
    for (size_t position = 1; position < count; position++) {
        uint32_t path = order[position];
        size_t *range_end = &range_ends[groups ? groups[path] : paths->all.items[path].place];
        outermost[path] = position >= *range_end;
        if (outermost[path])
            *range_end = position + (size_t)sizes[path];
    }
    free(range_ends);
    free(next_free);
    free(order);
    free(sizes);
    return outermost;
}

int64_t *paths_sum_groups(const struct paths *paths, const uint32_t *groups, size_t group_count,
                          const int64_t *through)
{
    bool *outermost = paths_find_outermost(paths, groups, group_count);
    int64_t *sums = xcalloc(group_count, sizeof *sums);
    for (size_t path = 1; path < paths->all.count; path++)
        if (outermost[path])
            sums[groups ? groups[path] : paths->all.items[path].place] += through[path];
    free(outermost);
    return sums;
}
