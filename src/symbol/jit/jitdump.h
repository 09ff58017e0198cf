/* A jitdump file, which its JIT compiler may still be writing: what code was where at what time.
 * Only an index is kept in memory. Times are CLOCK_MONOTONIC nanoseconds. */
#pragma once

#include "symbol/jit/jit_name.h"

#include <stdbool.h>
#include <stddef.h>

struct jitdump;

/* Takes over a regular file. The index takes what it needs from `spare_bytes`, which dumps may
 * share, and stops growing when that is 0. */
struct jitdump *jitdump_open(int file, size_t *spare_bytes);
/* The same index for a perf map. That has no times, so a line counts from the update before the one
 * that finds it. It resolves only where that tells several functions at one address apart. */
struct jitdump *jitdump_open_perf_map(int file, size_t *spare_bytes);

void jitdump_close(struct jitdump *dump);

/* Reads the complete records that have been added. Returns a time up to which none is missing. */
uint64_t jitdump_update(struct jitdump *dump);

/* Changes whenever other code takes the address. 0 for the first code there, known yet or not. */
uint32_t jitdump_version(const struct jitdump *dump, uint64_t address, uint64_t time_ns);

/* Whether code has replaced other code since the last call and up to the given time. Lowers
 * `until_ns` to the next time that it does. */
bool jitdump_pass_reuses(struct jitdump *dump, uint64_t time_ns, uint64_t *until_ns);

/* False if no code is known at the address. Before the first code there, that code counts. */
bool jitdump_resolve(const struct jitdump *dump, uint64_t address, uint64_t time_ns,
                     struct jit_name *name);
