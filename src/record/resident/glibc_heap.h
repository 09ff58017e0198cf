/* glibc's own idea of how much of its heap is in use, read from outside. mallinfo2 would tell too,
 * but it follows free lists, and so could crash a program that has damaged them. */
#pragma once

#include "record/resident/facts.h"

#include <sys/types.h>

struct glibc_count {
    uint64_t bytes;
    uint64_t small_bytes; /* of those, in chunks that may be free and wait in a fast bin */
};

/* Of one heap of whole pages. False if its headers could not be followed to the end. */
bool glibc_count_chunks(pid_t pid, uint64_t start, uint64_t end, struct glibc_count *count);

/* For a process that is waiting. 0 if it has more than the main arena, the heap is too large to
 * read quickly, or its headers make no sense. Untouched pages that this reads seem resident
 * afterwards, so take the survey first. */
struct glibc_count glibc_heap_in_use(pid_t pid, const struct heap_facts *facts);
