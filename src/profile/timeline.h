/* The part of a profile that follows time. Imported and older profiles may have none. */
#pragma once

#include "base/string_table.h"

#include <stdint.h>

enum profile_point_flag {
    POINT_ON_CLOCK = 1,    /* one of those spaced evenly in time */
    POINT_ON_BYTES = 2,    /* one of those spaced evenly in bytes allocated and freed */
    POINT_HAS_HEAP = 4,    /* changes give the metrics of memory at it, for each row */
    POINT_HAS_SAMPLES = 8, /* likewise those that come from samples */
    POINT_PEAK = 16,       /* the heap's peak came since the point before */
    POINT_POOL_TOP =
        32, /* a pool, heap or mappings peaked, between two other points that have the heap */
    POINT_LAST = POINT_ON_CLOCK | POINT_ON_BYTES | POINT_HAS_HEAP | POINT_HAS_SAMPLES,
};

/* An instant of the whole process tree, and the stretch since the point before. Times never go
 * back. The last point is the end of the profile, and has the flags of POINT_LAST. */
struct profile_point {
    uint64_t time_ns;
    uint32_t flags;
    uint32_t busiest_thread; /* in the stretch; or PROFILE_NONE */
    uint64_t live_bytes;     /* the heap at the instant */
    /* The highest in the stretch. RSS is read now and then, and is 0 where it is not known. */
    uint64_t heap_bytes, mapped_bytes, rss_bytes;
    uint64_t rss_file_bytes, rss_shared_bytes; /* parts of that RSS; the rest is anonymous */
    uint64_t allocs, allocated_bytes, cpu_ns;  /* since the start */
};

/* Names an entry of every column's `changes`: how a row's value differs, at a point, from that at
 * the point before which has the same POINT_HAS_ flag. Ordered by row, then by point. */
struct profile_change {
    uint32_t row, point;
};

/* What the sum of a row's changes up to a point is. */
enum profile_history {
    HISTORY_NONE,
    HISTORY_TOTAL, /* its value so far. What the column has beyond the last sum has no known time */
    HISTORY_LEVEL, /* the bytes held then. The column itself is taken at an instant of its own */
    /* Its value so far, less the product of each stretch between two such points and the row's
     * "live" bytes at the start of that stretch. So a row that only holds on has no change. */
    HISTORY_SPACETIME,
};

enum profile_activity { ACTIVITY_GONE, ACTIVITY_RUNNING, ACTIVITY_BLOCKED };

/* Where a thread is from a point on, until its next sighting. Ordered by point. */
struct profile_sighting {
    uint32_t point, thread;
    uint32_t stack; /* 0: unknown */
    enum profile_activity activity;
};

/* An instant that the program or the user named. Names may repeat. Ordered by point. */
struct profile_mark {
    string_id name;
    uint32_t point;
};

/* The value of one of the program's own counters from a point on. Ordered by point. */
struct profile_reading {
    string_id counter;
    uint32_t point;
    int64_t value;
};
