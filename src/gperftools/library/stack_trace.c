/* ProfilerGetStackTrace, which needs no recorder. */
#include "agent/core/modules.h"
#include "agent/core/stack_reader.h"
#include "agent/timer/sample.h"

#include <gperftools/profiler.h>

enum { MAX_FRAMES = 254 }; /* as gperftools' own samples */

/* Apart from the agent's, whose misses tell the recorder of modules. */
static struct rule_cache cache;

static unwind_rule find_rule(void *unused, uint64_t return_address)
{
    if (stack_reader_finds_signal_return(return_address))
        return RULE_SIGNAL_RETURN;
    struct unwind_tables tables;
    unwind_rule rule = modules_find_tables(unused, return_address, &tables)
                           ? rule_from_tables(&tables, return_address)
                           : RULE_UNKNOWN;
    return rule == RULE_UNKNOWN ? RULE_FRAME_POINTER : rule;
}

int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context)
{
    uint64_t frames[MAX_FRAMES];
    struct stack_reader reader = {0};
    struct walk walk = {
        &(struct rule_source){&cache, find_rule, modules_find_tables, NULL, stack_reader_read_code},
        {stack_reader_read, &reader},
        .every_register = true,
        .frames = frames,
        .capacity = MAX_FRAMES};
    rule_cache_clear(&cache); /* nothing here hears of unloads */
    if (context) {
        sample_walk_context(&walk, context);
        if (walk.count)
            frames[0]--; /* a walk gives even the first as a return address */
    } else {
        struct unwind_registers registers;
        walk.first_sp = CALLER().sp;
        unwind_capture(&registers);
        walk_stack(&walk, &registers, true);
    }
    int count = 0;
    for (size_t i = context || skip_count < 0 ? 0 : (size_t)skip_count;
         i < walk.count && count < max_depth; i++)
        result[count++] = (void *)frames[i];
    return count;
}
