#include "record/ledger/trail.h"

#include "record/ledger/generated.h"
#include "record/system/clock.h"

#include <string.h>

#define AGENT_FRAME (PROFILE_NONE - 1)

void trail_init(struct trail *trail)
{
    *trail = (struct trail){0};
    VEC_PUSH(trail->frames, (struct trail_frame){.hash = 0x243f6a8885a308d3u});
}

void trail_copy(struct trail *to, const struct trail *from)
{
    struct trail copy = *from;
    copy.frames = to->frames;
    VEC_RESERVE(copy.frames, (size_t)from->depth + 1);
    memcpy(copy.frames.items, from->frames.items,
           ((size_t)from->depth + 1) * sizeof *copy.frames.items);
    *to = copy;
}

static uint32_t locate(struct stacks *stacks, struct image *image, uint64_t return_address)
{
    uint64_t number = map_get(&image->locations_by_address, return_address);
    if (number)
        return (uint32_t)number - 1;

    const struct loaded_module *loaded = image_module_at(image, return_address - 1);
    if (!loaded && return_address == WIRE_TRUNCATED)
        return stacks_location(stacks, PROFILE_NONE, LABEL_TRUNCATED);
    if (!loaded)
        return generated_location(stacks, image->identity.outer_pid, return_address - 1,
                                  image->code_time_ns ? image->code_time_ns : monotonic_ns());
    uint32_t location =
        loaded->module == PROFILE_NONE
            ? AGENT_FRAME
            : stacks_reported_location(stacks, loaded->module, return_address - 1 - loaded->bias);
    map_put(&image->locations_by_address, return_address, (uint64_t)location + 1);
    return location;
}

uint32_t trail_stack(struct trail *trail, struct stacks *stacks, struct image *image)
{
    if (trail->unloads != image->unloads)
        trail->resolved = 0;
    trail->unloads = image->unloads;

    struct trail_frame *frames = trail->frames.items;
    for (; trail->resolved < trail->depth; trail->resolved++) {
        struct trail_frame *frame = &frames[trail->resolved + 1];
        uint32_t location = locate(stacks, image, frame->address), parent = frame[-1].node;
        frame->node = location == AGENT_FRAME ? parent : stacks_node(stacks, parent, location);
    }
    return frames[trail->depth].node;
}

uint32_t trail_resolve(struct trail *trail, struct stacks *stacks, struct image *image,
                       uint32_t thread, enum space space)
{
    uint32_t site = tally_site(&image->tally, thread, trail_stack(trail, stacks, image), space);
    map_put(&image->sites_by_hash, trail_key(trail->frames.items[trail->depth].hash, thread, space),
            (uint64_t)site + 1);
    return site;
}
