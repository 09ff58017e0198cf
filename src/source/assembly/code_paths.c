#include "source/assembly/code_paths.h"

#include "base/memory.h"
#include "base/numbering.h"

struct builder {
    const struct profile *profile;
    const uint32_t *groups;
    struct code_paths code;
    struct map callees, steps, paths;
};

static struct code_step step_between(const struct profile *profile, uint32_t stack, uint32_t callee)
{
    struct code_step step = {.location = profile->stacks.items[stack].location};
    if (!callee)
        return step;
    const struct profile_location *location = stack_location(profile, callee);
    const struct profile_function *function = call_function(
        profile, (struct call){callee, location->first_frame + location->frame_count - 1});
    step.callee = profile_text(profile, function->name);
    step.is_callee_named =
        function->linkage_name || location->module == PROFILE_NONE || *step.callee == '[';
    if (!step.is_callee_named)
        step.callee =
            basename(profile_text(profile, profile->modules.items[location->module].path));
    return step;
}

/* `above` is the path of the stack's callers. `callee` is a stack too, or 0. */
static uint32_t extend(struct builder *builder, uint32_t above, uint32_t stack, uint32_t callee)
{
    if (!stack || builder->groups[builder->profile->stacks.items[stack].location] == PROFILE_NONE)
        return above;
    struct code_step step = step_between(builder->profile, stack, callee);
    uint32_t place = number_pair(&builder->steps, step.location,
                                 number_key(&builder->callees, (uintptr_t)step.callee));
    if (place == builder->code.steps.count)
        VEC_PUSH(builder->code.steps, step);
    uint32_t path = map_number(&builder->paths, map_pair(above, place));
    if (path == builder->code.paths.all.count)
        VEC_PUSH(builder->code.paths.all, (struct path){above, place});
    return path;
}

uint32_t *code_groups_new(const struct profile *profile)
{
    uint32_t *groups = xcalloc(profile->locations.count, sizeof *groups);
    for (size_t i = 0; i < profile->locations.count; i++)
        groups[i] = PROFILE_NONE;
    return groups;
}

bool *stacks_with_values(const struct profile *profile, const int64_t *values)
{
    bool *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    for (size_t row = 0; row < profile->rows.count; row++)
        stacks[profile->rows.items[row].stack] |= !values || values[row];
    for (size_t i = profile->stacks.count; i-- > 1;)
        stacks[profile->stacks.items[i].parent] |= stacks[i];
    return stacks;
}

struct code_paths code_paths_build(const struct profile *profile, const uint32_t *groups,
                                   const int64_t *values)
{
    struct builder builder = {
        profile, groups,
        .code.paths = {.of_row = xcalloc(profile->rows.count, sizeof(uint32_t)),
                       .row_count = profile->rows.count}};
    VEC_PUSH(builder.code.paths.all, (struct path){PROFILE_NONE, PROFILE_NONE});
    bool *is_needed = stacks_with_values(profile, values);
    uint32_t *above = xcalloc(profile->stacks.count, sizeof *above);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        if (is_needed[stack])
            above[stack] = extend(&builder, above[parent], parent, stack);
    }
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = profile->rows.items[row].stack;
        if (!values || values[row])
            builder.code.paths.of_row[row] = extend(&builder, above[stack], stack, 0);
    }
    free(above);
    free(is_needed);
    map_free(&builder.callees);
    map_free(&builder.steps);
    map_free(&builder.paths);
    return builder.code;
}

void code_paths_free(struct code_paths *code)
{
    paths_free(&code->paths);
    VEC_FREE(code->steps);
}

struct code_cost *code_paths_sum(const struct code_paths *code, const uint32_t *groups,
                                 size_t group_count, const int64_t *values)
{
    const struct paths *paths = &code->paths;
    struct code_cost *costs = xcalloc(group_count, sizeof *costs);
    uint32_t *by_path = xcalloc(paths->all.count, sizeof *by_path);
    int64_t *through = paths_sum_through(paths, values);
    for (size_t path = 1; path < paths->all.count; path++) {
        const struct code_step *step = &code->steps.items[paths->all.items[path].place];
        by_path[path] = groups[step->location];
        if (!step->callee)
            costs[by_path[path]].self += through[path];
    }
    int64_t *sums = paths_sum_groups(paths, by_path, group_count, through);
    for (size_t i = 0; i < group_count; i++)
        costs[i].value = sums[i];
    free(sums);
    free(through);
    free(by_path);
    return costs;
}
