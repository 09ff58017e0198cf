#include "agent/heap/sampled_blocks.h"

static size_t hash_of(uintptr_t address)
{
    return (size_t)(address * 0x9e3779b97f4a7c15u >> 32);
}

static struct sampled_bucket *bucket_of(struct sampled_blocks *blocks, uintptr_t address)
{
    return &blocks->buckets[hash_of(address) / SAMPLED_SPARE_BUCKETS % SAMPLED_BUCKETS];
}

static struct sampled_bucket *spare_of(struct sampled_blocks *blocks, uintptr_t address)
{
    return &blocks->spare[hash_of(address) % SAMPLED_SPARE_BUCKETS];
}

static bool replace(struct sampled_bucket *bucket, uintptr_t old, uintptr_t new)
{
    for (size_t i = 0; i < SAMPLED_BUCKET_SLOTS; i++) {
        uintptr_t found = atomic_load_explicit(&bucket->slots[i], memory_order_relaxed);
        if (found == old && atomic_compare_exchange_strong(&bucket->slots[i], &found, new))
            return true;
    }
    return false;
}

static void change_count(struct sampled_blocks *blocks, uintptr_t address, int change)
{
    _Atomic uint8_t *place = sampled_blocks_count(blocks, address);
    uint8_t count = *place;
    while (count != UINT8_MAX &&
           !atomic_compare_exchange_weak(place, &count, (uint8_t)(count + change)))
        ;
}

bool sampled_blocks_add(struct sampled_blocks *blocks, uintptr_t address)
{
    if (!replace(bucket_of(blocks, address), 0, address)) {
        if (!replace(spare_of(blocks, address), 0, address))
            return false;
        blocks->spare_count++;
    }
    change_count(blocks, address, 1);
    return true;
}

bool sampled_blocks_remove(struct sampled_blocks *blocks, uintptr_t address)
{
    if (!replace(bucket_of(blocks, address), address, 0)) {
        if (!blocks->spare_count || !replace(spare_of(blocks, address), address, 0))
            return false;
        blocks->spare_count--;
    }
    change_count(blocks, address, -1);
    return true;
}
