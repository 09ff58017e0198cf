/* The latest stack of one ring, which events change, and the way from it to a site.
 *
 * A rolling 64-bit hash of the addresses stands for a stack, so a known one costs one look-up. */
#pragma once

#include "record/ledger/image.h"
#include "record/ledger/stacks.h"

struct trail_frame {
    uint64_t address;
    uint64_t hash; /* of the stack down to here */
    uint32_t node; /* in the stacks, up to `resolved` */
};

struct trail {
    VEC(struct trail_frame) frames; /* the first stands for the empty stack */
    uint32_t depth, resolved;
    uint64_t unloads; /* the image's, when the nodes were resolved */
};

void trail_init(struct trail *trail);

/* `to` may be zeroed. */
void trail_copy(struct trail *to, const struct trail *from);

static inline uint64_t trail_hash(uint64_t outer_hash, uint64_t address)
{
    return hash_mix(outer_hash ^ address);
}

/* `shared` must not exceed the depth. */
static inline void trail_update(struct trail *trail, uint32_t shared, const uint64_t *addresses,
                                uint32_t fresh)
{
    trail->depth = shared + fresh;
    trail->resolved = shared < trail->resolved ? shared : trail->resolved;
    VEC_RESERVE(trail->frames, (size_t)trail->depth + 1);
    struct trail_frame *frame = &trail->frames.items[shared];
    uint64_t hash = frame->hash;
    for (uint32_t i = 0; i < fresh; i++) {
        frame++;
        frame->address = addresses[i];
        frame->hash = hash = trail_hash(hash, frame->address);
    }
}

/* The node of the latest stack. */
uint32_t trail_stack(struct trail *trail, struct stacks *stacks, struct image *image);

uint32_t trail_resolve(struct trail *trail, struct stacks *stacks, struct image *image,
                       uint32_t thread, enum space space);

/* In the image's sites_by_hash. */
static inline uint64_t trail_key(uint64_t hash, uint32_t thread, enum space space)
{
    return hash + (uint64_t)thread * SPACES + space;
}

static inline uint32_t trail_site(struct trail *trail, struct stacks *stacks, struct image *image,
                                  uint32_t thread, enum space space)
{
    uint64_t key = trail_key(trail->frames.items[trail->depth].hash, thread, space);
    uint64_t number = map_get(&image->sites_by_hash, key);
    return number ? (uint32_t)number - 1 : trail_resolve(trail, stacks, image, thread, space);
}
