#include "base/map.h"

#include "base/bulk_memory.h"
#include "base/memory.h"

#include <stdlib.h>

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = bulk_memory_table(map->capacity, sizeof *map->entries);
    MAP_EACH (entry, old)
        *map_probe(map, entry->key) = *entry;
    free(old.entries);
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count * 3 >= map->capacity * 2)
        grow(map);
    struct map_entry *entry = map_probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

uint64_t map_remove(struct map *map, uint64_t key)
{
    if (!map->count)
        return 0;
    struct map_entry *found = map_probe(map, key);
    uint64_t value = found->value;
    if (!value)
        return 0;

    /* Close the hole with later entries that probed past it, so no tombstone is needed. */
    size_t mask = map->capacity - 1, hole = (size_t)(found - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        size_t home = hash_mix(map->entries[next].key) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole] = (struct map_entry){0};
    map->count--;
    return value;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
