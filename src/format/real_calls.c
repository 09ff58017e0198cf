#include "format/real_calls.h"

#include "base/memory.h"

enum { MAX_TAIL_CALLS = 8 }; /* in a row */

/* Both are by the location of a call, and the function that it has led to. */
struct jumps {
    struct map direct; /* has those that it has called itself */
    struct map rows;   /* of the jump that led there most often, plus 1 */
};

static uint32_t function_at(const struct profile *profile, uint32_t location)
{
    const struct profile_location *place = &profile->locations.items[location];
    return profile->frames.items[place->first_frame + place->frame_count - 1].function;
}

static struct jumps find_jumps(const struct profile *profile)
{
    const struct profile_column *calls = profile_find_column(profile, METRIC_CALLS);
    const struct profile_column *tail_calls = profile_find_column(profile, METRIC_TAIL_CALLS);
    const struct profile_stack *stacks = profile->stacks.items;
    struct jumps jumps = {0};
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = profile->rows.items[row].stack, from = stack ? stacks[stack].parent : 0;
        if (!from)
            continue;
        uint32_t function = function_at(profile, stacks[stack].location),
                 call = stacks[from].parent;
        if (column_value(calls, row))
            map_put(&jumps.direct, map_pair(stacks[from].location, function), true);
        if (!column_value(tail_calls, row) || !call)
            continue;
        uint64_t key = map_pair(stacks[call].location, function), best = map_get(&jumps.rows, key);
        if (!best || tail_calls->values[row] > tail_calls->values[best - 1])
            map_put(&jumps.rows, key, row + 1);
    }
    return jumps;
}

/* Adds the jumps that led from a call to a location, and then that. */
static uint32_t add_stack(struct profile *real, const struct profile *profile,
                          const struct jumps *jumps, uint32_t parent, struct profile_stack original)
{
    uint32_t locations[MAX_TAIL_CALLS + 1] = {original.location}, count = 1;
    for (; original.parent && count <= MAX_TAIL_CALLS; count++) {
        uint64_t key = map_pair(profile->stacks.items[original.parent].location,
                                function_at(profile, locations[count - 1]));
        uint64_t row = map_get(&jumps->direct, key) ? 0 : map_get(&jumps->rows, key);
        if (!row)
            break;
        const struct profile_stack *entry =
            &profile->stacks.items[profile->rows.items[row - 1].stack];
        locations[count] = profile->stacks.items[entry->parent].location;
    }
    while (count--)
        parent = (uint32_t)VEC_PUSH(real->stacks, (struct profile_stack){parent, locations[count]});
    return parent;
}

static void flatten_locations(struct profile *real, const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->locations.count; i++) {
        struct profile_location location = profile->locations.items[i];
        struct profile_frame frame = profile->frames.items[location.first_frame];
        frame.function = function_at(profile, i);
        location.first_frame = (uint32_t)VEC_PUSH(real->frames, frame);
        location.frame_count = 1;
        VEC_PUSH(real->locations, location);
    }
}

void real_calls_init(struct real_calls *real, const struct query *query)
{
    const struct profile *profile = query->profile;
    *real = (struct real_calls){*profile, *query};
    struct profile *copy = &real->profile;
    memset(&copy->frames, 0, sizeof copy->frames);
    memset(&copy->locations, 0, sizeof copy->locations);
    memset(&copy->stacks, 0, sizeof copy->stacks);
    memset(&copy->rows, 0, sizeof copy->rows);
    flatten_locations(copy, profile);

    struct jumps jumps = find_jumps(profile);
    uint32_t *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    VEC_PUSH(copy->stacks, profile->stacks.items[0]);
    for (size_t i = 1; i < profile->stacks.count; i++)
        stacks[i] = add_stack(copy, profile, &jumps, stacks[profile->stacks.items[i].parent],
                              profile->stacks.items[i]);
    const struct profile_column *calls = profile_find_column(profile, METRIC_CALLS);
    for (size_t i = 0; i < profile->rows.count; i++) {
        struct profile_row row = profile->rows.items[i];
        row.stack = stacks[column_value(calls, i) ? row.stack : row_site(query, i).stack];
        VEC_PUSH(copy->rows, row);
    }
    free(stacks);
    map_free(&jumps.direct);
    map_free(&jumps.rows);

    real->query.profile = copy;
    real->query.sites = NULL;
    real->query.mine = (struct my_code){0};
    real->query.options.fold_plumbing = false;
}

void real_calls_free(struct real_calls *real)
{
    VEC_FREE(real->profile.frames);
    VEC_FREE(real->profile.locations);
    VEC_FREE(real->profile.stacks);
    VEC_FREE(real->profile.rows);
}
