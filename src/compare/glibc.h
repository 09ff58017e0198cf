/* The sizes at which glibc's malloc changes its ways on a 64-bit system; see mallopt(3). */
#pragma once

enum {
    /* A block of this size is mapped by itself, until one is freed and the threshold rises to it.
     */
    GLIBC_MMAP_THRESHOLD = 128 << 10,
    GLIBC_MMAP_THRESHOLD_MAX = 32 << 20,
    /* A thread's arena is made of heaps of this size, and unmaps an empty one unless M_TOP_PAD
     * asks for more room than the one before it has. */
    GLIBC_THREAD_HEAP = 64 << 20,
};
