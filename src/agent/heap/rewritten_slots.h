/* Follows a program that points its own GOT slots for malloc and its kin at other functions, as UCX
 * does. Nothing tells of such a write, but it nearly always comes right after an mprotect. So the
 * slots in pages that were made writable are checked during the next calls of any hook. A function
 * that turns up in one gets a thunk in front of it. */
#pragma once

#include "agent/common/agent.h"

extern HIDDEN struct rewritten_slots {
    _Atomic int checks_left;
    bool has_found_any;
} rewritten_slots;

static inline bool rewritten_slots_may_be_in_use(void)
{
    return rewritten_slots.checks_left || rewritten_slots.has_found_any;
}

/* Notes the executable's slots, which may be writable from the start. */
void rewritten_slots_start(void);

/* The program has made these pages writable. */
void rewritten_slots_watch(struct range pages);

void rewritten_slots_check(void);

/* At exit: tells of a slot that was rewritten and never got its thunk. */
void rewritten_slots_report_missed(void);
