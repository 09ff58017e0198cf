/* The program's own pools and arenas (include/cairn.h). Each name is a space of its own, so their
 * blocks never add to the heap, which holds the memory behind them. */
#include "record/heap/ledger.h"

#include "base/memory.h"

/* A block is one word in its pool's map: its size, and its site plus one. */
enum { SITE_BITS = 24 };

/* Names become those of metrics, which must differ. */
static char *choose_name(const struct pool_names *names, const char *wanted)
{
    if (names->count == MAX_POOL_NAMES - 1)
        return xstrdup("(others)");
    bool is_usable = wanted && *wanted && *wanted != '(';
    for (unsigned i = 0; is_usable && i < names->count; i++)
        is_usable = strcmp(names->names[i], wanted) != 0;
    return is_usable ? xstrdup(wanted)
                     : xasprintf("(pool %u)%s", names->count + 1, wanted ? wanted : "");
}

enum space pool_names_find(struct pool_names *names, uint64_t id, const char *name)
{
    unsigned index = 0, last = MAX_POOL_NAMES - 1;
    while (index < names->count && index < last && names->hashes[index] != wire_pool_name(id))
        index++;
    if (index == names->count) {
        names->names[index] = choose_name(names, name);
        names->hashes[names->count++] = wire_pool_name(id);
    }
    return SPACE_FIRST_POOL + index;
}

void pool_names_free(struct pool_names *names)
{
    while (names->count)
        free(names->names[--names->count]);
}

static void count_free(struct ledger *ledger, struct image *image, uint64_t block)
{
    struct site *site = &image->tally.sites.items[block % (1 << SITE_BITS) - 1];
    ledger_before_fall(ledger, site->space);
    site_touch(site, &ledger->timeline);
    site_shrink(site, site->space, &image->tally, ledger->tree, block >> SITE_BITS, ledger->now);
}

void pools_allocate(struct ledger *ledger, struct image *image, uint64_t id, uint32_t site_index,
                    uint64_t address, uint64_t size)
{
    if (size >> (64 - SITE_BITS) || (site_index + 1) >> SITE_BITS) {
        pending_notes_add(&ledger->notes, REASON_POOL_OVERFLOW, image_name(image), 1);
        return;
    }
    struct map *blocks = map_get_pointer(&image->pools, id);
    if (!blocks)
        map_put(&image->pools, id, (uintptr_t)(blocks = xcalloc(1, sizeof *blocks)));
    uint64_t old = map_get(blocks, address);
    if (old)
        count_free(ledger, image, old); /* it was resized in place */
    map_put(blocks, address, size << SITE_BITS | (site_index + 1));

    struct site *site = &image->tally.sites.items[site_index];
    site_touch(site, &ledger->timeline);
    site_grow(site, site->space, &image->tally, ledger->tree, size, ledger->now);
    site_count_sizes(site, 0, 1); /* pools have no histogram, but groups add up their bins */
    site->allocs++;
    site->bytes += size;
}

/* A function that frees may not be told which of the pools of its name has the block. */
static uint64_t find_holder(const struct image *image, uint64_t id, uint64_t address)
{
    MAP_EACH (pool, image->pools)
        if (wire_pool_name(pool->key) == wire_pool_name(id) &&
            map_get((const struct map *)(uintptr_t)pool->value, address))
            return pool->key;
    return id;
}

void pools_release(struct ledger *ledger, struct image *image, uint64_t id, uint64_t address)
{
    if (!(uint32_t)id)
        id = find_holder(image, id, address);
    struct map *blocks = map_get_pointer(&image->pools, id);
    uint64_t block = blocks ? map_remove(blocks, address) : 0;
    if (!block) {
        image->unknown_pool_frees++;
        return;
    }
    count_free(ledger, image, block);
    if (!blocks->count)
        pools_reset(ledger, image, id);
}

void pools_renumber(struct image *image, const uint32_t *sites)
{
    MAP_EACH (pool, image->pools) {
        MAP_EACH (block, *(struct map *)(uintptr_t)pool->value) {
            uint64_t old = block->value % (1 << SITE_BITS) - 1;
            block->value -= old - sites[old];
        }
    }
}

void pools_reset(struct ledger *ledger, struct image *image, uint64_t id)
{
    struct map *blocks = (struct map *)(uintptr_t)map_remove(&image->pools, id);
    if (!blocks)
        return;
    MAP_EACH (block, *blocks)
        count_free(ledger, image, block->value);
    map_free(blocks);
    free(blocks);
}
