/* Finds an item of an array by its 64-bit key. The items hold the keys, so a slot takes 4 bytes
 * where a map's takes 16. A zeroed one is empty. */
#pragma once

#include "base/map.h"

struct index_table {
    /* 0, or an index plus 1 under `index_mask`. The other bits are from the key's hash, and spare
     * most looks at items that have another key. */
    uint32_t *slots;
    size_t count, capacity; /* the second is 0 or a power of two */
    uint32_t index_mask;
};

struct keyed_items {
    const void *items;
    uint64_t (*key_of)(const void *items, uint32_t index);
};

/* Rebuilds the table so that it can take one more entry, with this index. */
void index_table_grow(struct index_table *table, struct keyed_items items, uint32_t index);

/* The index of the item that has the key. If there is none it is `new_index`, and the caller must
 * put the item there. */
static inline __attribute__((always_inline)) uint32_t index_table_intern(struct index_table *table,
                                                                         struct keyed_items items,
                                                                         uint64_t key,
                                                                         uint32_t new_index)
{
    if (table->count * 3 >= table->capacity * 2 || new_index >= table->index_mask)
        index_table_grow(table, items, new_index);
    uint64_t hash = hash_mix(key);
    uint32_t mask = table->index_mask, tag = (uint32_t)(hash >> 32) & ~mask, slot;
    size_t at = hash & (table->capacity - 1);
    for (; (slot = table->slots[at]); at = (at + 1) & (table->capacity - 1))
        if ((slot & ~mask) == tag && items.key_of(items.items, (slot & mask) - 1) == key)
            return (slot & mask) - 1;
    table->slots[at] = tag | (new_index + 1);
    table->count++;
    return new_index;
}

/* Leaves the table empty and usable. */
void index_table_free(struct index_table *table);
