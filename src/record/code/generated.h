/* Locations in code that processes generate, and their names from perf maps and jitdumps.
 * Any thread may call these. Times are CLOCK_MONOTONIC nanoseconds. */
#pragma once

#include "record/code/stacks.h"
#include "symbol/symbol_file.h"

/* Whoever creates or holds it releases it. */
struct generated *generated_create(void);
struct generated *generated_hold(struct generated *generated);
void generated_release(struct generated *generated);

/* `address` is within the instruction. */
uint32_t generated_location(struct stacks *stacks, uint32_t outer_pid, uint64_t address,
                            uint64_t time_ns);

/* `path` is as the process sees it. */
void generated_add_dump(struct stacks *stacks, uint32_t outer_pid, const char *path);

/* For the one caller that remembers locations by address: whether the process has put new code at
 * a used address since the last call. Sets when to ask again, which is after `time_ns`. */
bool generated_pass_reuses(struct stacks *stacks, uint32_t outer_pid, uint64_t time_ns,
                           uint64_t *until_ns);

/* These two are for one thread at a time. The first names every location from the files as they
 * are now, and warns of what is missing in the profile, which has its processes. */
void generated_resolve(struct generated *generated, struct profile *profile);

/* Takes a location's address minus LABEL_COUNT. The texts last as long as `generated`. */
struct symbol_frame generated_frame(struct generated *generated, uint64_t index);

/* Whether a file tells of that process's code as it comes, so that generated_pass_reuses can. */
bool generated_has_times(struct stacks *stacks, uint32_t outer_pid);
