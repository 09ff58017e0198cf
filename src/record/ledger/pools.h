/* The program's own pools and arenas (include/cairn.h). Each name is a space of its own, so their
 * blocks never add to the heap, which holds the memory behind them. */
#pragma once

#include "base/map.h"
#include "record/timeline/level.h"

enum { MAX_POOL_NAMES = SPACES - SPACE_FIRST_POOL };

/* Of the whole recording. The last takes in all further ones. A zeroed one is empty. */
struct pool_names {
    char *names[MAX_POOL_NAMES];
    uint32_t hashes[MAX_POOL_NAMES];
    unsigned count;
};

/* The space of a pool's id. With a name, it is added if it is new. */
enum space pool_names_find(struct pool_names *names, uint64_t id, const char *name);
void pool_names_free(struct pool_names *names);

struct ledger;
struct image;

void pools_allocate(struct ledger *ledger, struct image *image, uint64_t id, uint32_t site,
                    uint64_t address, uint64_t size);
void pools_release(struct ledger *ledger, struct image *image, uint64_t id, uint64_t address);
void pools_reset(struct ledger *ledger, struct image *image, uint64_t id);
