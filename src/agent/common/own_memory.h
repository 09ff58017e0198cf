/* The agent's lasting memory, cut from a few regions that grow with it. So a thread adds no mapping
 * of its own. Takes no lock, and is safe in a signal handler. */
#pragma once

#include "agent/common/agent.h"

#include <stdatomic.h>

/* Zeroed and aligned to a cache line, or NULL. It is never given back. */
void *own_memory_take(size_t size);

/* The regions so far, each as a wire_region; then 0. */
uint64_t own_memory_region(uint32_t index);

/* The error number with which the kernel last refused the agent some memory. */
extern HIDDEN _Atomic int own_memory_error;

/* Set once the program has called mlockall. */
extern HIDDEN _Atomic bool own_memory_gets_locked;

/* Keeps a new mapping of the agent's from counting towards the program's locked memory. */
void own_memory_unlock(uintptr_t start, size_t size);
