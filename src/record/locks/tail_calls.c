#include "record/locks/tail_calls.h"

#include "os/remote_memory.h"
#include "unwind/instructions.h"

#include <string.h>

enum { CHECKED_FRAMES = 4, INDIRECT_SIZE = 6 };

/* Of a jump or a call through a slot, whose operand the cursor is at; or 0. */
static uint64_t read_slot(pid_t tid, struct cursor *code, uint64_t next_instruction)
{
    uint64_t slot = next_instruction + (uint64_t)cursor_signed(code, 4), target;
    return remote_read(tid, slot, &target, sizeof target) ? target : 0;
}

uint64_t stub_target(pid_t tid, uint64_t address)
{
    uint8_t room[16];
    if (!remote_read(tid, address, room, sizeof room))
        return address;
    struct cursor code = {room, room + sizeof room, false};
    cursor_skip_if(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    cursor_skip_if(&code, "\xf2");             /* bnd */
    uint64_t next = address + (uint64_t)(code.at - room) + INDIRECT_SIZE;
    uint64_t target =
        cursor_skip_if(&code, "\xff\x25") ? read_slot(tid, &code, next) : 0; /* jmp *N(%rip) */
    return target ? target : address;
}

/* 0 for a call through a pointer. */
static uint64_t find_callee(pid_t tid, uint64_t return_address)
{
    uint8_t room[INDIRECT_SIZE];
    if (!remote_read(tid, return_address - sizeof room, room, sizeof room))
        return 0;
    struct cursor code = {room, room + sizeof room, false};
    if (cursor_skip_if(&code, "\xff\x15")) /* call *N(%rip) */
        return read_slot(tid, &code, return_address);
    uint64_t target =
        instructions_call_target(room + sizeof room - CALL_SIZE, return_address - CALL_SIZE);
    return target ? stub_target(tid, target) : 0;
}

/* 0 for code without tables. */
static uint64_t find_start(const struct rule_source *rules, uint64_t address)
{
    struct unwind_tables tables;
    struct unwind_function function;
    return rules->find_tables(rules->context, address + 1, &tables) &&
                   eh_frame_find(&tables, address, &function)
               ? function.start
               : 0;
}

void tail_calls_restore(struct address_space *space, struct walk *walk)
{
    struct rule_source rules = address_space_rules(space);
    for (size_t i = walk->count < CHECKED_FRAMES ? walk->count : CHECKED_FRAMES; i-- > 1;) {
        uint64_t callee = find_callee(space->pid, walk->frames[i]);
        if (!callee || walk->count == walk->capacity || find_start(&rules, callee) != callee ||
            find_start(&rules, walk->frames[i - 1] - 1) == callee)
            continue;
        memmove(walk->frames + i + 1, walk->frames + i, (walk->count++ - i) * sizeof *walk->frames);
        walk->frames[i] = callee + 1;
    }
}
