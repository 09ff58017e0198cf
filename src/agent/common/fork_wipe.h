/* Memory that reads as zeros in a forked child. The kernel sees to that, unless it lacks
 * MADV_WIPEONFORK, as gVisor does, or a seccomp filter forbids it. Then the hooks on forks do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For whole private pages that stay mapped. It may be repeated. False if there are too many. */
bool fork_wipe_add(void *memory, size_t size);

bool fork_wipe_is_by_hand(void);

/* In a child that has just been forked. It does what the kernel has not done. */
void fork_wipe_run(void);
