/* The latest stack of one ring, which events change, and the way from it to a site.
 *
 * A rolling 64-bit hash of the addresses stands for a stack, so a known one costs one look-up. */
#pragma once

#include "record/code/stacks.h"
#include "record/heap/image.h"

struct ring_stack_frame {
    uint64_t address;
    uint64_t hash; /* of the stack down to here */
    /* Of the latest stack that was resolved down to here. That may have been many events ago. */
    uint64_t node_hash;
    uint32_t node; /* in the stacks */
};

struct ring_stack {
    VEC(struct ring_stack_frame) frames; /* the first stands for the empty stack */
    uint32_t depth, resolved;            /* the second says how many frames have a node */
    struct map sites_by_hash; /* of a stack's addresses, its thread and its space → site + 1 */
    uint64_t unloads;         /* the image's, when the nodes and sites were resolved */
};

void ring_stack_init(struct ring_stack *ring_stack);
void ring_stack_free(struct ring_stack *ring_stack);

/* Forgets what it has resolved, if an address may have come to mean other code. */
static inline void ring_stack_refresh(struct ring_stack *ring_stack, const struct image *image)
{
    if (ring_stack->unloads == image->unloads)
        return;
    ring_stack->unloads = image->unloads;
    ring_stack->resolved = 0;
    map_free(&ring_stack->sites_by_hash);
}

static inline uint64_t ring_stack_hash(uint64_t outer_hash, uint64_t address)
{
    return hash_mix(outer_hash ^ address);
}

/* `shared` must not exceed the depth. */
static inline void ring_stack_update(struct ring_stack *ring_stack, uint32_t shared,
                                     const uint64_t *addresses, uint32_t fresh)
{
    ring_stack->depth = shared + fresh;
    VEC_RESERVE(ring_stack->frames, (size_t)ring_stack->depth + 1);
    struct ring_stack_frame *frame = &ring_stack->frames.items[shared];
    uint64_t hash = frame->hash;
    for (uint32_t i = 0; i < fresh; i++) {
        frame++;
        frame->address = addresses[i];
        frame->hash = hash = ring_stack_hash(hash, frame->address);
    }
}

/* The node of the latest stack. */
uint32_t ring_stack_node(struct ring_stack *ring_stack, struct stacks *stacks, struct image *image);

uint32_t ring_stack_resolve(struct ring_stack *ring_stack, struct stacks *stacks,
                            struct image *image, uint32_t thread, enum space space);

/* In sites_by_hash. */
static inline uint64_t ring_stack_key(uint64_t hash, uint32_t thread, enum space space)
{
    return hash + (uint64_t)thread * SPACES + space;
}

/* PROFILE_NONE if the stack has not been resolved before. Call ring_stack_refresh first. */
static inline uint32_t ring_stack_known_site(const struct ring_stack *ring_stack, uint32_t thread,
                                             enum space space)
{
    uint64_t key = ring_stack_key(ring_stack->frames.items[ring_stack->depth].hash, thread, space);
    return (uint32_t)map_get(&ring_stack->sites_by_hash, key) - 1;
}

static inline uint32_t ring_stack_site(struct ring_stack *ring_stack, struct stacks *stacks,
                                       struct image *image, uint32_t thread, enum space space)
{
    ring_stack_refresh(ring_stack, image);
    uint32_t site = ring_stack_known_site(ring_stack, thread, space);
    return site != PROFILE_NONE ? site
                                : ring_stack_resolve(ring_stack, stacks, image, thread, space);
}

/* The node of one of the image's frames, which is added if it is new. The agent's have none. */
uint32_t ring_stack_add_frame(struct stacks *stacks, struct image *image, uint32_t parent,
                              uint64_t return_address);
