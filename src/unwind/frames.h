/* How the processor's frames are laid out. frames_CPU.c has these, and rule_is_signal_return. */
#pragma once

#include "unwind/cfi.h"
#include "unwind/rule.h"

/* The rule for an ordinary frame's row; RULE_COMPLEX if none says the same. */
unwind_rule frames_reduce(const struct cfi_row *row);

/* The rule for one of Go's frames that is no root. */
unwind_rule frames_of_go(struct go_frame frame);

/* The row for RULE_SIGNAL_RETURN. False where that rule is never given. */
bool frames_signal_row(struct cfi_row *row);

/* Steps to the caller. `sp_is_exact` is false after a frame whose size is unknown, which leaves
 * only a lower bound. */
bool frames_step(unwind_rule rule, const struct unwind_memory *memory,
                 struct unwind_registers *registers, bool sp_is_exact);

/* What interrupted code would return to if it had made no frame. False if it plainly has one. */
bool frames_first_return(const struct unwind_memory *memory,
                         const struct unwind_registers *registers, uint64_t *return_address);
