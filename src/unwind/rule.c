#include "unwind/rule.h"

#include "unwind/frames.h"

static unwind_rule reduce(const struct cfi_row *row)
{
    if (row->registers[UNWIND_PC].kind == CFI_UNDEFINED)
        return RULE_ROOT;
    if (row->is_signal_frame || row->registers[UNWIND_SP].kind != CFI_SAME)
        return RULE_COMPLEX;
    return frames_reduce(row);
}

unwind_rule rule_from_tables(const struct unwind_tables *tables, uint64_t return_address)
{
    struct unwind_function function;
    struct cfi_row row;
    if (!eh_frame_find(tables, return_address - 1, &function))
        return eh_frame_find(tables, return_address, &function) ? RULE_PLANTED : RULE_UNKNOWN;
    return cfi_row_at(&function, return_address - 1, &row) ? reduce(&row) : RULE_COMPLEX;
}

unwind_rule rule_learn(const struct rule_source *source, uint64_t return_address)
{
    uint64_t tag = return_address >> RULE_CACHE_INDEX_BITS;
    if (!tag || tag >> (64 - RULE_BITS))
        return RULE_UNKNOWN;
    unwind_rule rule = source->find_rule(source->context, return_address);
    _Atomic uint64_t *set = rule_cache_set(source->cache, return_address);
    atomic_store_explicit(&set[1], atomic_load_explicit(&set[0], memory_order_acquire),
                          memory_order_release);
    atomic_store_explicit(&set[0], tag << RULE_BITS | rule, memory_order_release);
    return rule;
}

void rule_cache_clear(struct rule_cache *cache)
{
    for (size_t set = 0; set < 1 << RULE_CACHE_INDEX_BITS; set++)
        for (size_t way = 0; way < 2; way++)
            if (atomic_load_explicit(&cache->sets[set][way], memory_order_relaxed))
                atomic_store_explicit(&cache->sets[set][way], 0, memory_order_relaxed);
}
