#pragma once

#include <stddef.h>

/* From now on large blocks are mapped, so they grow without a copy and leave no hole. Left to
 * itself, glibc stops that as soon as one has been freed. */
void bulk_memory_map(void);

/* Call before a busy thread first uses malloc or free. glibc would make a system call for each page
 * by which the thread's arena grows. */
void bulk_memory_open_arena(void);

/* From now on malloc keeps what is freed, so that its pages need not be faulted in again. */
void bulk_memory_keep(void);

/* The same, and it grows in huge pages. For the last phase of a command
 * that fills and drops many large arrays, where page faults would take a third of the time. */
void bulk_memory_begin(void);

/* For a new block that will be read and written all over, as a hash table is. Each of its pages
 * would otherwise fault twice. */
void bulk_memory_prepare(void *block, size_t size);

/* Zeroed and so prepared. The caller frees it. */
void *bulk_memory_table(size_t count, size_t size) __attribute__((returns_nonnull, malloc));

/* The same, but its pages come as they are first written: by several threads, or in order. */
void *bulk_memory_lazy_table(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
