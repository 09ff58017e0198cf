/* Decides which causes the evidence supports, and which settings of glibc address them. */
#pragma once

#include "query/compare/split.h"
#include "query/compare/variant.h"

enum cause {
    CAUSE_TRIMMING,
    CAUSE_MMAP,
    CAUSE_CONTENTION,
    CAUSE_FAST_PATH,
    CAUSE_FEWER_ALLOCATIONS,
    CAUSES,
};

/* One variant's figures for one run. Times are as in the split. */
struct costs_seen {
    double parts_us[PARTS]; /* of waiting, only what is blocked */
    double locks_us, allocator_locks_us, trimming_us, mapping_us;
    double faults, voluntary_switches, max_rss_bytes;
    double allocations, bytes, large_bytes, huge_bytes;
    bool uses_glibc;
};

struct evidence {
    struct costs_seen slow, fast;
    bool kernel_differs, allocator_differs; /* by more than noise */
};

struct evidence evidence_gather(const struct split *split,
                                const struct variant *const variants[SIDES], enum side slow);

/* Whether the evidence points to a cause. */
bool cause_is_suspected(enum cause cause, const struct evidence *evidence);

/* Whether a suspected cause may be stated, given the slow variant's runs without and with its
 * remedy, which are NULL if there were none. A cause of page faults must be proved by their going
 * away. Contention is disproved if it goes away and the time stays. */
bool cause_is_confirmed(enum cause cause, const struct evidence *evidence,
                        const struct run_usage *without, const struct run_usage *with);

static inline bool locks_are_allocators(const struct evidence *evidence)
{
    return 2 * evidence->slow.allocator_locks_us > evidence->slow.locks_us;
}

/* "NAME=value", with spaces between several; the caller frees it. NULL if there is none to try.
 * `script` is the slow variant's, or NULL; `tunables` is the value of GLIBC_TUNABLES, or NULL. */
char *remedy_for(enum cause cause, const struct evidence *evidence, const char *script,
                 const char *tunables);

/* The sizes at which glibc's malloc changes its ways on a 64-bit system; see mallopt(3). */
enum {
    /* A block of this size is mapped by itself, until one is freed and the threshold rises to it.
     */
    GLIBC_MMAP_THRESHOLD = 128 << 10,
    GLIBC_MMAP_THRESHOLD_MAX = 32 << 20,
    /* A thread's arena is made of heaps of this size, and unmaps an empty one unless M_TOP_PAD
     * asks for more room than the one before it has. */
    GLIBC_THREAD_HEAP = 64 << 20,
};
