/* The kernel does not give a blocked thread's frame pointer. Where no inner frame has saved it and
 * a frame needs it, as all do at -O0, it is looked for on the stack.
 *
 * Unused parts of a frame hold the remains of earlier calls, which lead to the root as well. So the
 * function's prologue says where to start, and the call before each return address is checked. */
#include "record/wall/blocked_stack.h"

#include "record/locks/tail_calls.h"
#include "unwind/cfi.h"
#include "unwind/instructions.h"

enum {
    PROLOGUE_BYTES = 64,
    FUNCTION_BYTES = 16384,
    SCAN_BYTES = 256 << 10,
};

/* What the instruction before a return address says of whether it made the frame. */
enum evidence { NO_CALL, FUNCTION_START, CALLS_ANOTHER, CALLS_UNKNOWN, CALLS_IT };

static bool find_function(const struct frame_search *search, uint64_t address,
                          struct unwind_function *function)
{
    struct unwind_tables tables;
    return search->rules->find_tables(search->rules->context, address + 1, &tables) &&
           eh_frame_find(&tables, address, function);
}

/* Empty if it cannot be read. */
static struct cursor read_code(const struct frame_search *search, uint64_t start, uint64_t end,
                               uint8_t *room, size_t room_size)
{
    size_t size = end - start < room_size ? end - start : room_size;
    return (struct cursor){
        room, room + (remote_read(search->stack->tid, start, room, size) ? size : 0), false};
}

/* Whether it may subtract a register from the stack pointer, set it from one, or align it. */
static bool moves_stack(const struct frame_search *search, const struct unwind_function *function)
{
    uint8_t room[FUNCTION_BYTES];
    struct cursor code = read_code(search, function->start, function->end, room, sizeof room);
    for (const uint8_t *at = code.at; at + 3 <= code.end; at++) {
        bool targets_sp = (at[0] == 0x48 || at[0] == 0x4c) && (at[2] & 0xc7) == 0xc4;
        bool is_from_fp = at[0] == 0x48 && at[2] == 0xec;
        if (targets_sp && (at[1] == 0x29 || (at[1] == 0x89 && !is_from_fp) ||
                           ((at[1] == 0x81 || at[1] == 0x83) && at[2] == 0xe4)))
            return true;
    }
    return false;
}

/* The least distance from the stack pointer to the frame pointer: the registers that the function
 * pushes and the room that it makes. It is exact unless the function moves its stack further. */
static uint64_t fixed_frame_size(const struct frame_search *search,
                                 const struct unwind_function *function)
{
    struct cfi_row row;
    int64_t pushed = 0;
    if (cfi_row_at(function, search->return_address - 1, &row))
        for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
            if (row.registers[number].kind == CFI_AT_OFFSET &&
                -(int64_t)row.registers[number].offset - row.cfa.offset > pushed)
                pushed = -(int64_t)row.registers[number].offset - row.cfa.offset;

    uint8_t room[PROLOGUE_BYTES];
    struct cursor code =
        read_code(search, function->start, search->return_address, room, sizeof room);
    while (!code.failed && !cursor_skip_if(&code, "\x48\x89\xe5")) /* mov %rsp,%rbp */
        cursor_skip(&code, 1);
    int64_t reserved = 0;
    while (!code.failed && !reserved) {
        if (cursor_skip_if(&code, "\x48\x83\xec")) /* sub $N,%rsp */
            reserved = cursor_signed(&code, 1);
        else if (cursor_skip_if(&code, "\x48\x81\xec"))
            reserved = cursor_signed(&code, 4);
        else if (cursor_skip_if(&code, "\x48\x83\xc4\x80")) /* add $-128,%rsp */
            reserved = 128;
        else
            cursor_skip(&code, 1);
    }
    /* With stack clash protection, alloca takes a page at a time, and perhaps none. */
    if (reserved == REMOTE_PAGE && moves_stack(search, function))
        reserved = 0;
    return (uint64_t)(pushed + (reserved > 0 ? reserved : 0)) & ~(uint64_t)7;
}

/* As in a tail call, or from a function's hot part to its cold one. */
static bool jumps_into(const struct frame_search *search, uint64_t start,
                       const struct unwind_function *function)
{
    struct unwind_function jumper;
    if (!find_function(search, start, &jumper))
        return false;
    uint8_t room[FUNCTION_BYTES];
    struct cursor code = read_code(search, start, jumper.end, room, sizeof room);
    for (; code.at < code.end; code.at++) {
        struct cursor jump = code;
        uint8_t operation = cursor_byte(&jump);
        bool is_long = operation == 0xe9 || (operation == 0x0f && cursor_byte(&jump) >> 4 == 8);
        if (!is_long && operation != 0xeb)
            continue;
        uint64_t target = (uint64_t)cursor_signed(&jump, is_long ? 4 : 1);
        target += start + (uint64_t)(jump.at - room);
        if (!jump.failed && target >= function->start &&
            target < (is_long ? function->end : function->start + 1))
            return true;
    }
    return false;
}

/* `function` is NULL for code without tables. */
static enum evidence weigh(const struct frame_search *search, uint64_t return_address,
                           const struct unwind_function *function)
{
    if (!mappings_find(&search->space->mappings, return_address))
        return NO_CALL;
    /* The kernel calls a signal handler, and nothing calls a coroutine. */
    struct unwind_function caller;
    if (find_function(search, return_address - 1, &caller) && caller.is_signal_frame)
        return CALLS_UNKNOWN;
    if (rule_get(search->rules, return_address) == RULE_PLANTED)
        return FUNCTION_START;
    struct instructions code;
    if (!remote_read(search->stack->tid, return_address - sizeof code.before, code.before,
                     sizeof code.before))
        return NO_CALL;

    uint64_t target = instructions_call_target(code.before + sizeof code.before - CALL_SIZE,
                                               return_address - CALL_SIZE);
    if (mappings_find(&search->space->mappings, target)) {
        if (!function)
            return CALLS_UNKNOWN;
        if (target == function->start ||
            (target = stub_target(search->stack->tid, target)) == function->start)
            return CALLS_IT;
        return jumps_into(search, target, function) ? CALLS_IT : CALLS_ANOTHER;
    }
    return instructions_follow_indirect_call(&code) ? CALLS_UNKNOWN : NO_CALL;
}

uint64_t frame_search_run(const struct frame_search *search)
{
    struct unwind_function found;
    const struct unwind_function *function =
        find_function(search, search->return_address - 1, &found) ? &found : NULL;
    unwind_rule rule = rule_get(search->rules, search->return_address);
    uint64_t return_slot = rule_kind(rule) == RULE_FROM_FP ? rule_offset(rule) - 8 : 8;
    uint64_t lowest = search->sp + (function ? fixed_frame_size(search, function) : 0);

    /* Failing a call to this very function, only the lowest return address is considered: a higher
     * one would also lead to the root, with frames left out. */
    uint64_t likeliest = 0, word;
    bool is_lowest_call = true;
    for (uint64_t fp = lowest;
         fp - lowest < SCAN_BYTES && remote_read_word(search->stack, fp + return_slot, &word);
         fp += 8) {
        enum evidence evidence = weigh(search, word, function);
        if (evidence == CALLS_IT)
            return fp;
        bool is_expected =
            fp == lowest && evidence != NO_CALL && function && !moves_stack(search, function);
        if (is_lowest_call && (is_expected || evidence == CALLS_UNKNOWN) &&
            search->leads_to_root(search->context, fp))
            likeliest = fp;
        is_lowest_call &= evidence < CALLS_ANOTHER;
        if ((is_expected && evidence == CALLS_UNKNOWN) || (!function && !is_lowest_call))
            break;
    }
    return likeliest;
}
