/* The memory that a sample's stack is walked in.
 *
 * The kernel copies 64 KiB at most. Frames beyond that are old and seldom change, so they are read
 * from the process itself, a few milliseconds late, provided that the outermost frames of the copy
 * are still in place there. */
#pragma once

#include "record/perf/records.h"
#include "record/remote/memory.h"

enum { STACK_COPY_WITNESSES = 4 };

struct stack_copy {
    const struct perf_sample *sample;
    struct remote_words live; /* with a tid of 0, the copy alone */

    uint64_t recent[STACK_COPY_WITNESSES]; /* addresses read from the copy */
    size_t reads;
    bool went_beyond;
};

/* For struct unwind_memory. */
bool stack_copy_read(void *copy, uint64_t address, uint64_t *value);
