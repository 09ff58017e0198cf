/* A function that ends by releasing a lock usually jumps to the function that does it, and so is no
 * longer on the stack. The call that led to it still names it. */
#pragma once

#include "record/remote/address_space.h"

/* Puts such functions back among the walk's innermost frames, each at its first instruction. */
void tail_calls_restore(struct address_space *space, struct walk *walk);

/* Where an x86-64 PLT stub leads; any other address is returned as it is. */
uint64_t stub_target(pid_t tid, uint64_t address);
