#include "record/common/index_table.h"

#include "base/bulk_memory.h"
#include "base/memory.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 16, INDEX_LEEWAY = 8, BATCH = 64 };

static void place(struct index_table *table, uint64_t hash, uint32_t index)
{
    size_t at = hash & (table->capacity - 1);
    while (table->slots[at])
        at = (at + 1) & (table->capacity - 1);
    table->slots[at] = ((uint32_t)(hash >> 32) & ~table->index_mask) | (index + 1);
}

void index_table_grow(struct index_table *table, struct keyed_items items, uint32_t index)
{
    struct index_table old = *table;
    if (old.count * 3 >= old.capacity * 2)
        table->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    while (table->index_mask != UINT32_MAX && table->index_mask / INDEX_LEEWAY <= index)
        table->index_mask = table->index_mask << 1 | 1;
    table->slots = xcalloc(table->capacity, sizeof *table->slots);
    bulk_memory_prepare(table->slots, table->capacity * sizeof *table->slots);
    /* In batches, so that the cache misses on the items overlap. */
    for (size_t at = 0; at < old.capacity;) {
        uint32_t indexes[BATCH];
        uint64_t keys[BATCH];
        size_t count = 0;
        for (; at < old.capacity && count < BATCH; at++) {
            indexes[count] = (old.slots[at] & old.index_mask) - 1;
            count += old.slots[at] != 0;
        }
        for (size_t i = 0; i < count; i++)
            keys[i] = items.key_of(items.items, indexes[i]);
        for (size_t i = 0; i < count; i++)
            place(table, hash_mix(keys[i]), indexes[i]);
    }
    free(old.slots);
}

void index_table_free(struct index_table *table)
{
    free(table->slots);
    *table = (struct index_table){0};
}
