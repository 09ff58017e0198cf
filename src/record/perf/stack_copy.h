/* The memory that a sample's stack is walked in.
 *
 * The kernel copies 64 KiB at most. Frames beyond that are old and seldom change, so they are read
 * from the process itself, a few milliseconds late, provided that the outermost frames of the copy
 * are still in place there. */
#pragma once

#include "record/perf/records.h"

enum { STACK_COPY_WITNESSES = 4, STACK_COPY_PAGE = 4096 };

struct stack_copy {
    const struct perf_sample *sample;
    pid_t tid; /* 0: the copy alone */

    uint64_t recent[STACK_COPY_WITNESSES]; /* addresses read from the copy */
    size_t reads;
    bool went_beyond;
    uint64_t page_address; /* 0: none yet */
    uint64_t page[STACK_COPY_PAGE / 8];
};

/* For struct unwind_memory. */
bool stack_copy_read(void *copy, uint64_t address, uint64_t *value);
