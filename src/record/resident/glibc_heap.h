/* glibc's own idea of how much of its heap is in use, read from outside. mallinfo2 would tell too,
 * but it follows free lists, and so could crash a program that has damaged them. */
#pragma once

#include "record/resident/account.h"

/* The process must be waiting. 0 if it has more than the main arena, the heap is too large to read
 * quickly, or its headers make no sense. Untouched pages that it reads look present afterwards, so
 * take the account first. */
uint64_t glibc_heap_in_use(pid_t pid, const struct heap_facts *facts);
