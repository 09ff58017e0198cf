#include "record/heap/ring_stack.h"

#include "os/time.h"
#include "record/code/generated.h"

#include <sys/param.h>

static uint32_t locate_generated(struct stacks *stacks, struct image *image, uint64_t address)
{
    uint32_t pid = image->identity.outer_pid;
    uint64_t time_ns = image->code_time_ns ? image->code_time_ns : monotonic_ns();
    uint32_t location = generated_location(stacks, pid, address, time_ns);
    if (!image->code_time_ns && generated_has_times(stacks, pid)) /* no event tells of a perf map */
        image->code_time_ns = time_ns;
    return location;
}

#define AGENT_FRAME (PROFILE_NONE - 1)

void ring_stack_init(struct ring_stack *ring_stack)
{
    *ring_stack = (struct ring_stack){0};
    VEC_PUSH(ring_stack->frames, (struct ring_stack_frame){.hash = 0x243f6a8885a308d3u});
}

void ring_stack_free(struct ring_stack *ring_stack)
{
    VEC_FREE(ring_stack->frames);
    map_free(&ring_stack->sites_by_hash);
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
        return locate_generated(stacks, image, return_address - 1);
    uint32_t location =
        loaded->module == PROFILE_NONE
            ? AGENT_FRAME
            : stacks_reported_location(stacks, loaded->module, return_address - 1 - loaded->bias);
    map_put(&image->locations_by_address, return_address, (uint64_t)location + 1);
    return location;
}

uint32_t ring_stack_add_frame(struct stacks *stacks, struct image *image, uint32_t parent,
                              uint64_t return_address)
{
    uint32_t location = locate(stacks, image, return_address);
    return location == AGENT_FRAME ? parent : stack_tree_node(&stacks->tree, parent, location);
}

uint32_t ring_stack_node(struct ring_stack *ring_stack, struct stacks *stacks, struct image *image)
{
    ring_stack_refresh(ring_stack, image);
    struct ring_stack_frame *frames = ring_stack->frames.items;
    uint32_t known = MIN(ring_stack->depth, ring_stack->resolved);
    while (known && frames[known].node_hash != frames[known].hash)
        known--;
    for (struct ring_stack_frame *frame = &frames[known + 1]; frame <= &frames[ring_stack->depth];
         frame++) {
        frame->node = ring_stack_add_frame(stacks, image, frame[-1].node, frame->address);
        frame->node_hash = frame->hash;
    }
    ring_stack->resolved = MAX(ring_stack->resolved, ring_stack->depth);
    return frames[ring_stack->depth].node;
}

uint32_t ring_stack_resolve(struct ring_stack *ring_stack, struct stacks *stacks,
                            struct image *image, uint32_t thread, enum space space)
{
    uint32_t site =
        tally_site(&image->tally, thread, ring_stack_node(ring_stack, stacks, image), space);
    map_put(&ring_stack->sites_by_hash,
            ring_stack_key(ring_stack->frames.items[ring_stack->depth].hash, thread, space),
            (uint64_t)site + 1);
    return site;
}
