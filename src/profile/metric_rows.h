/* The table of metrics: METRIC(ID, name, the other members of struct metric_info). A row gives code
 * the name METRIC_<ID> and the number METRIC_ID_<ID>. Help and the page list them in this order.
 * Whoever includes this file defines METRIC. */

// clang-format off
METRIC(PEAK, "peak", "At the peak", PROFILE_UNIT_BYTES, FAMILY_HEAP, GAP_HEAP,
       TAKEN_AT_HIGHEST, .history = HISTORY_NONE, .in_pools = true, .is_headline = true,
       .help = " (the default)", .is_watched = true)
METRIC(LIVE, "live", "Live", PROFILE_UNIT_BYTES, FAMILY_HEAP, GAP_HEAP,
       TAKEN_AT_END, .history = HISTORY_LEVEL, .in_pools = true, .is_headline = true,
       .has_leaks = true, .is_watched = true)
METRIC(LEAKED, "leaked", "Live at exit", PROFILE_UNIT_BYTES, FAMILY_HEAP, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_NONE, .in_pools = true, .has_leaks = true,
       .page_label = "Leaked at exit")
/* These two add up to "leaked", and in a snapshot to what the running processes hold as well. Of a
 * process that was not scanned they have nothing. */
METRIC(LOST, "lost", "Lost", PROFILE_UNIT_BYTES, FAMILY_SCAN, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_NONE, .has_leaks = true, .is_headline = true)
METRIC(REACHABLE, "reachable", "Still reachable", PROFILE_UNIT_BYTES, FAMILY_SCAN, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_NONE, .has_leaks = true)
/* The heads of the lost structures alone; and all of "lost", charged to the stacks of those heads. */
METRIC(LOST_DIRECT, "lost_direct", "Heads of lost structures", PROFILE_UNIT_BYTES, FAMILY_SCAN,
       GAP_HEAP, TAKEN_AS_SUM, .history = HISTORY_NONE, .has_leaks = true)
METRIC(LOST_BY_HEAD, "lost_by_head", "Lost, by the head of each structure", PROFILE_UNIT_BYTES,
       FAMILY_SCAN, GAP_HEAP, TAKEN_AS_SUM, .history = HISTORY_NONE, .has_leaks = true)
METRIC(ALLOCS, "allocs", "Allocations", PROFILE_UNIT_COUNT, FAMILY_HEAP, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_TOTAL, .in_pools = true, .is_headline = true,
       .is_watched = true)
METRIC(BYTES, "bytes", "Bytes allocated", PROFILE_UNIT_BYTES, FAMILY_HEAP, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_TOTAL, .in_pools = true, .is_headline = true,
       .is_watched = true)
METRIC(TEMPORARY, "temporary", "Temporary allocations", PROFILE_UNIT_COUNT, FAMILY_HEAP, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_TOTAL, .is_headline = true, .page_label = "Temporaries",
       .is_watched = true)
/* Allocations by realloc that replaced a block, and the sizes of the blocks that they replaced. */
METRIC(REALLOCS, "reallocs", "Reallocations", PROFILE_UNIT_COUNT, FAMILY_EXACT_HEAP, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_NONE)
METRIC(REALLOC_BYTES, "realloc_bytes", "Bytes in reallocated blocks", PROFILE_UNIT_BYTES,
       FAMILY_EXACT_HEAP, GAP_HEAP, TAKEN_AS_SUM, .history = HISTORY_NONE)
METRIC(REALLOC_SHRINKS, "realloc_shrinks", "Reallocations that shrank a block", PROFILE_UNIT_COUNT,
       FAMILY_EXACT_HEAP, GAP_HEAP, TAKEN_AS_SUM, .history = HISTORY_NONE, .is_optional = true)
METRIC(SPACETIME, "spacetime", "Size × lifetime", PROFILE_UNIT_BYTE_MILLISECONDS, FAMILY_HEAP,
       GAP_HEAP, TAKEN_AS_SUM, .history = HISTORY_SPACETIME, .in_pools = true, .is_rescaled = true,
       .is_watched = true)
METRIC(MAPPED, "mapped", "Own mappings", PROFILE_UNIT_BYTES, FAMILY_MAPPINGS, GAP_MAPPINGS,
       TAKEN_AT_HIGHEST, .history = HISTORY_LEVEL, .is_headline = true, .is_watched = true)
METRIC(MAPPED_FILES, "mapped_files", "Mapped files", PROFILE_UNIT_BYTES, FAMILY_MAPPINGS,
       GAP_MAPPINGS, TAKEN_AT_HIGHEST, .history = HISTORY_LEVEL)
/* Each process has these two at a moment of its own: see struct profile_account. */
METRIC(RESIDENT, "resident", "Resident blocks and mappings", PROFILE_UNIT_BYTES, FAMILY_PAGES,
       GAP_HEAP, TAKEN_AS_SUM, .history = HISTORY_NONE, .is_optional = true, .page_label = "Resident")
METRIC(PINNED, "pinned", "Pinned free memory", PROFILE_UNIT_BYTES, FAMILY_PAGES, GAP_HEAP,
       TAKEN_AS_SUM, .history = HISTORY_NONE, .is_optional = true, .page_label = "Pinned")
METRIC(RSS, "rss", "RSS", PROFILE_UNIT_BYTES, FAMILY_KERNEL, GAP_OTHER_METRICS,
       TAKEN_AT_HIGHEST, .history = HISTORY_LEVEL)
METRIC(CPU, "cpu", "CPU time", PROFILE_UNIT_MICROSECONDS, FAMILY_CPU, GAP_CPU,
       TAKEN_AS_SUM, .history = HISTORY_TOTAL, .is_headline = true,
       .help = " (the default without the heap)", .is_watched = true)
METRIC(WALL, "wall", "Elapsed time of threads", PROFILE_UNIT_MICROSECONDS, FAMILY_WALL, GAP_WALL,
       TAKEN_AS_SUM, .history = HISTORY_TOTAL, .is_headline = true,
       .page_label = "Wall, all threads", .is_watched = true)
/* The part of "wall" that is spent waiting for locks, on the threads and stacks that hold them. */
METRIC(CONTENTION, "contention", "Waiting for locks, by holder", PROFILE_UNIT_MICROSECONDS,
       FAMILY_WALL, GAP_CONTENTION, TAKEN_AS_SUM, .history = HISTORY_TOTAL,
       .folds_libraries = true, .page_label = "Contention")
METRIC(SAMPLES, "samples", "CPU samples", PROFILE_UNIT_COUNT, FAMILY_CPU, GAP_CPU,
       TAKEN_AS_SUM, .history = HISTORY_TOTAL)
/* "cpu" leaves this time out. */
METRIC(OVERHEAD, "overhead", "CPU time in Cairn's hooks", PROFILE_UNIT_MICROSECONDS, FAMILY_CPU,
       GAP_OTHER_METRICS, TAKEN_AS_SUM, .history = HISTORY_TOTAL)
METRIC(FAULTS, "faults", "Page faults", PROFILE_UNIT_COUNT, FAMILY_PERF, GAP_FAULTS,
       TAKEN_AS_SUM, .history = HISTORY_TOTAL, .is_rescaled = true, .is_watched = true)
/* Its stacks have only the instruction that called or jumped, and the function's entry. */
METRIC(CALLS, "calls", "Calls", PROFILE_UNIT_COUNT, FAMILY_CALLS, GAP_CALLS,
       TAKEN_AS_SUM, .history = HISTORY_NONE, .is_headline = true, .help = " (with record --count)")
/* Those of them that were jumps. Here the call to which they return comes before the jump. */
METRIC(TAIL_CALLS, "tail_calls", "Tail calls", PROFILE_UNIT_COUNT, FAMILY_CALLS, GAP_CALLS,
       TAKEN_AS_SUM, .history = HISTORY_NONE)
// clang-format on
