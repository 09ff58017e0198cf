/* Heap profiles, with the interface of gperftools, for whichever allocator the program has. Link
 * with `pkg-config --libs libprofiler`. Any thread may call these. */
#ifndef CAIRN_GPERFTOOLS_HEAP_PROFILER_H
#define CAIRN_GPERFTOOLS_HEAP_PROFILER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Follows the blocks that are allocated from now on. Dumps are `prefix`.0001.heap and upward, each
 * with a .cairn beside it. Does nothing if it is running already. */
void HeapProfilerStart(const char *prefix);

/* Writes no dump. */
void HeapProfilerStop(void);

int IsHeapProfilerRunning(void);

/* The next dump is complete when this returns. The reason goes to stderr. */
void HeapProfilerDump(const char *reason);

/* The text of a dump, for the caller to free; empty if the profiler is not running. */
char *GetHeapProfile(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
