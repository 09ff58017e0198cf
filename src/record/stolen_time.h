/* When a hypervisor stops the machine, a thread seems to stay on its CPU, and no sample comes. That
 * time is booked under a label, although the kernel does not count it as the program's. */
#pragma once

#include "profile/profile.h"

/* Takes the excess over the kernel's count from the CPU time of the rows with either stack. If they
 * have less than that, it has another cause, such as children that nobody waited for, and stays. */
void stolen_time_remove(struct profile *profile, uint64_t excess_ns, const uint32_t stacks[2]);
