/* glibc's own idea of how much of its heap is in use, read from outside. mallinfo2 would tell too,
 * but it follows free lists, and so could crash a program that has damaged them. */
#pragma once

#include "record/resident/account.h"

#include <pthread.h>

struct glibc_walk {
    pid_t pid;
    uint64_t start, end;        /* of the main arena */
    uint64_t in_chunks, mapped; /* bytes in use there, and outside it */
    pthread_t thread;
};

/* The process must wait until the walk has ended, so a long one runs beside the caller. */
void glibc_walk_begin(struct glibc_walk *walk, pid_t pid, const struct heap_facts *facts);

/* Bytes in use. 0 if the process has more than the main arena, the heap is too large to read
 * quickly, or its headers make no sense. */
uint64_t glibc_walk_end(struct glibc_walk *walk);
