#include "agent/heap/early_blocks.h"

#include "agent/common/memory.h"
#include "agent/core/connection.h"
#include "agent/core/modules.h"
#include "agent/core/send.h"
#include "agent/core/stack_reader.h"
#include "agent/heap/sampled_heap.h"

enum { MAX_CALLS = 1 << 14, MAX_FRAMES = 28 };

struct call {
    uintptr_t freed, obtained;
    size_t size, depth;
    uint64_t frames[MAX_FRAMES]; /* innermost first */
};

/* Mapped only if there is such a call, and only until the agent starts. */
static struct {
    struct rule_cache rules;
    struct call calls[MAX_CALLS];
} * early;
static _Atomic size_t call_count;

static unwind_rule find_rule(void *unused, uint64_t return_address)
{
    struct unwind_tables tables;
    unwind_rule rule = modules_find_tables(unused, return_address, &tables)
                           ? rule_from_tables(&tables, return_address)
                           : RULE_UNKNOWN;
    if (rule != RULE_UNKNOWN)
        return rule;
    return range_holds(loader_code, return_address) ? RULE_ROOT : RULE_FRAME_POINTER;
}

/* The thread has no state yet, and there is no recorder to tell of modules. */
static void walk_from(struct caller caller, struct call *call)
{
    struct stack_reader reader = {0};
    struct rule_source rules = {&early->rules, find_rule, modules_find_tables, .context = NULL};
    struct walk walk = {.rules = &rules,
                        .memory = {stack_reader_read, &reader},
                        .every_register = true,
                        .first_sp = caller.sp,
                        .frames = call->frames,
                        .capacity = MAX_FRAMES - 1};
    struct unwind_registers registers;
    unwind_capture(&registers);
    if (walk_stack(&walk, &registers, true) != WALK_ROOT)
        call->frames[walk.count++] = WIRE_TRUNCATED;
    call->depth = walk.count;
}

void early_blocks_note(struct caller caller, uintptr_t freed, uintptr_t obtained, size_t size)
{
    if (!freed && !obtained)
        return;
    if (!early)
        early = memory_map_sparse(sizeof *early);
    /* An allocator that calls itself gives the same block twice in a row. */
    size_t count = call_count;
    if (early && obtained && !freed && count && count <= MAX_CALLS &&
        early->calls[count - 1].obtained == obtained)
        call_count--;
    size_t index = call_count++;
    if (!early || index >= MAX_CALLS)
        return;
    early->calls[index] = (struct call){.freed = freed, .obtained = obtained, .size = size};
    if (obtained)
        walk_from(caller, &early->calls[index]);
}

static void report(const struct call *call)
{
    struct thread *thread = thread_enter(CALLER());
    if (!thread)
        return;
    if (call->freed)
        send_event(thread, call->obtained ? WIRE_REPLACE : WIRE_FREE, call->freed);
    if (call->obtained) {
        for (size_t i = 0; i < call->depth && call->frames[i] != WIRE_TRUNCATED; i++)
            rule_get(&thread->rules, call->frames[i]); /* announces its module */
        kept_stack_replace(&thread->stack, call->frames, call->depth);
        send_call(thread, WIRE_ALLOCATE, call->obtained, call->size);
    }
    thread_leave(thread);
}

/* A block that is sampled gets the present stack, which is the loader's. */
static void report_sampled(const struct call *call)
{
    if (call->freed)
        sampled_heap_give_up(CALLER(), WIRE_FREE_SAMPLED, call->freed);
    if (call->obtained)
        sampled_heap_consider(CALLER(), call->obtained, call->size);
}

void early_blocks_report(void)
{
    size_t kept = !early ? 0 : call_count < MAX_CALLS ? call_count : MAX_CALLS;
    for (size_t i = 0; process.heap_mode && i < kept; i++)
        (sampled_heap.run ? report_sampled : report)(&early->calls[i]);
    if (process.heap_mode && kept < call_count)
        connection.control->lost_events += call_count - kept;
    if (early)
        SYSTEM_CALL(SYS_munmap, early, sizeof *early);
}
