/* For where the kernel does not wipe a child's memory: see common/fork_wipe.h. */
#pragma once

/* Hooks libc's clone. */
void fork_hook_clone(void);

/* What to call in place of libc's syscall, or NULL if this is no fork that needs a hook. */
void *fork_hook_for_system_call(long number, unsigned long first, unsigned long second);
