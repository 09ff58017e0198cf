/* The stack of each thread's latest CPU sample, on its way from the thread that takes samples to
 * the one that wants to know where running threads are. Neither waits; a clash loses one stack. */
#pragma once

#include "base/map.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { LATEST_SAMPLE_SLOTS = 4096 };

/* Zeroed memory is empty. */
struct latest_samples {
    _Atomic uint64_t slots[LATEST_SAMPLE_SLOTS]; /* a hash of the thread, above the stack */
};

static inline uint32_t latest_samples_hash(uint32_t pid, uint32_t tid)
{
    return (uint32_t)hash_mix(pid) + tid;
}

static inline void latest_samples_put(struct latest_samples *latest, uint32_t pid, uint32_t tid,
                                      uint32_t stack)
{
    uint32_t hash = latest_samples_hash(pid, tid);
    atomic_store_explicit(&latest->slots[hash % LATEST_SAMPLE_SLOTS], map_pair(hash, stack),
                          memory_order_relaxed);
}

static inline bool latest_samples_has(const struct latest_samples *latest, uint32_t pid,
                                      uint32_t tid)
{
    uint32_t hash = latest_samples_hash(pid, tid);
    uint64_t entry = latest->slots[hash % LATEST_SAMPLE_SLOTS];
    return entry && entry >> 32 == hash;
}

/* 0 if the thread has had no sample since the last call. */
static inline uint32_t latest_samples_take(struct latest_samples *latest, uint32_t pid,
                                           uint32_t tid)
{
    uint32_t hash = latest_samples_hash(pid, tid);
    _Atomic uint64_t *slot = &latest->slots[hash % LATEST_SAMPLE_SLOTS];
    uint64_t entry = *slot;
    return entry >> 32 == hash && atomic_compare_exchange_strong(slot, &entry, 0) ? (uint32_t)entry
                                                                                  : 0;
}
