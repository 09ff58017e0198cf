/* What a scan of the heap needs to know from the agent. The recorder reads most of it straight from
 * the program's memory, while that is held. */
#pragma once

#include "unwind/cpu.h"

#include <stdint.h>

/* When the recorder scans of its own accord. */
enum scan_mode {
    SCAN_NEVER,
    SCAN_IF_CHEAP,   /* at the end of an image, within a budget of time */
    SCAN_AT_END,     /* there, whatever it costs */
    SCAN_FOR_HOLDERS /* also near its peak, at marks and at snapshots; and it finds the holders */
};

/* Values of a ring's `wants_release`, in the order in which they come. The agent sets the first and
 * the third. Most short processes are not scanned, and so do no work for that. */
enum {
    RELEASE_WANTED = 1,
    RELEASE_AFTER_SCAN,    /* the agent is to leave its registers, and to be patient */
    RELEASE_READY_TO_SCAN, /* then RELEASE_WANTED again, and at last 0 */
};

/* A part of each thread's state. */
struct wire_thread_roots {
    uint64_t argument; /* of its start function, until it has begun to run */
    /* While it waits for the recorder; otherwise 0. The registers are then those of the innermost
     * frame that matters, since the frames within have only stale words. */
    uint64_t waiting_thread_pointer;
    struct unwind_registers registers;
};

/* Where those are. */
struct wire_scan_layout {
    uint64_t first_state;               /* the address of a pointer to it */
    uint32_t next_offset, roots_offset; /* within a state */
    /* From a thread pointer to a byte that is set during realloc. The old block's contents are
     * then in a block that has not been reported yet. */
    int64_t moving_offset;
};

enum { PEAK_ALLOWANCE_UNIT = 64 }; /* bytes */
