#include "unwind/rule.h"

#include "unwind/frames.h"
#include "unwind/instructions.h"

enum { CODE_PAGE = 4096 };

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
    struct go_frame go;
    if (eh_frame_find(tables, return_address - 1, &function))
        return cfi_row_at(&function, return_address - 1, &row) ? reduce(&row) : RULE_COMPLEX;
    if (go_table_find(&tables->go, return_address - 1, &go))
        return go.kind == GO_FRAME_ROOT ? RULE_ROOT : frames_of_go(go);
    return eh_frame_find(tables, return_address, &function) ? RULE_PLANTED : RULE_UNKNOWN;
}

static struct instructions read_instructions(const struct rule_source *source, uint64_t address)
{
    struct instructions code = {0};
    uint64_t start = address - sizeof code.before;
    for (size_t done = 0, size; source->read_code && done < sizeof code; done += size) {
        size = CODE_PAGE - (start + done) % CODE_PAGE;
        size = size < sizeof code - done ? size : sizeof code - done;
        source->read_code(source->context, start + done, (uint8_t *)&code + done, size);
    }
    return code;
}

unwind_rule rule_from_code(const struct rule_source *source, uint64_t return_address,
                           bool is_generated)
{
    struct instructions code = read_instructions(source, return_address);
    if (!instructions_follow_call(&code))
        return !is_generated && instructions_exit(&code) ? RULE_PLANTED : RULE_FRAME_POINTER;
    /* In some JIT compilers' code the callee pops the arguments. Only a frame pointer tells then
     * where the frame ends. */
    unwind_rule rule = instructions_rule(&code);
    return rule == RULE_UNKNOWN || (is_generated && rule_fp_distance(rule)) ? RULE_FRAME_POINTER
                                                                            : rule;
}

unwind_rule rule_from_interrupted_code(const struct rule_source *source, uint64_t pc)
{
    struct instructions code = read_instructions(source, pc);
    return instructions_rule(&code);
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
    struct rule_cache *cache = source->cache;
    size_t group = (size_t)(set - cache->sets[0]) / 2 / RULE_CACHE_GROUP_SETS;
    atomic_store_explicit(&cache->is_used[group], true, memory_order_release);
    return rule;
}

size_t rule_cache_count_pages(const struct rule_cache *cache, size_t page_bytes)
{
    size_t count = 0;
    uintptr_t last = 0;
    for (size_t group = 0; group < sizeof cache->is_used; group++) {
        uintptr_t page = (uintptr_t)cache->sets[group * RULE_CACHE_GROUP_SETS] / page_bytes;
        if (cache->is_used[group] && page != last) {
            last = page;
            count++;
        }
    }
    return count;
}

void rule_cache_clear(struct rule_cache *cache)
{
    for (size_t group = 0; group < sizeof cache->is_used; group++) {
        if (!cache->is_used[group] || !atomic_exchange(&cache->is_used[group], false))
            continue;
        for (size_t set = 0; set < RULE_CACHE_GROUP_SETS; set++)
            for (size_t way = 0; way < 2; way++)
                atomic_store_explicit(&cache->sets[group * RULE_CACHE_GROUP_SETS + set][way], 0,
                                      memory_order_relaxed);
    }
}
