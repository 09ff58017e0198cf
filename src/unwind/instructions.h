/* What the instructions of code without tables say about its frame. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/rule.h"

enum { INSTRUCTIONS_BEFORE = 8, INSTRUCTIONS_AFTER = 40 };

/* The bytes around an address. Those that cannot be read are 0. */
struct instructions {
    uint8_t before[INSTRUCTIONS_BEFORE], after[INSTRUCTIONS_AFTER];
};

/* Whether a call may end at the address. */
bool instructions_follow_call(const struct instructions *code);
bool instructions_follow_indirect_call(const struct instructions *code);

/* Whether the code can only end the process, as where a fiber's function would return to. */
bool instructions_exit(const struct instructions *code);

/* The rule that is certain because the code goes straight to a return; otherwise RULE_UNKNOWN. */
unwind_rule instructions_rule(const struct instructions *code);

/* Where the CALL_SIZE bytes at `address` lead if they are a direct call; otherwise 0. */
uint64_t instructions_call_target(const uint8_t *bytes, uint64_t address);

/* Those with which glibc's __syscall_cancel_arch moves the arguments into place. */
struct cursor instructions_of_cancel_point(void);
