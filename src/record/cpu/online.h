/* Which CPUs can run a thread now. A virtual machine may have room for many more than it has, and
 * the kernel opens a thread's events, with their rings, for those too. */
#pragma once

#include "os/procfs.h"

/* Their numbers, in order. `pid` is a process that will be recorded, or 0. */
number_list online_cpus_list(pid_t pid);
