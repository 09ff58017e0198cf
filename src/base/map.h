/* A hash map from 64-bit keys to non-zero 64-bit values. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t value; /* 0: the entry is free */
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity; /* 0 or a power of two */
};

/* Spreads every bit of `value` over the result. */
static inline uint64_t hash_mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15u;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The entry that holds `key`, or the free one where it would go. The map must have capacity. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, index = hash_mix(key) & mask;
    while (map->entries[index].key != key && map->entries[index].value)
        index = (index + 1) & mask;
    return &map->entries[index];
}

/* 0 if the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_probe(map, key)->value : 0;
}

static inline __attribute__((always_inline)) void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->capacity)
        __builtin_prefetch(&map->entries[hash_mix(key) & (map->capacity - 1)]);
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key);
}

void map_put(struct map *map, uint64_t key, uint64_t value);

/* Numbers keys from 1, in the order in which they are first met. Put nothing else in the map. */
static inline uint32_t map_number(struct map *map, uint64_t key)
{
    uint64_t number = map_get(map, key);
    if (!number)
        map_put(map, key, number = map->count + 1);
    return (uint32_t)number;
}

/* Returns the value that the key had, or 0. */
uint64_t map_remove(struct map *map, uint64_t key);

/* Leaves the map empty and usable. */
void map_free(struct map *map);

#define MAP_EACH(entry, map)                                                                       \
    for (struct map_entry *entry = (map).entries; entry && entry < (map).entries + (map).capacity; \
         entry++)                                                                                  \
        if (entry->value)
