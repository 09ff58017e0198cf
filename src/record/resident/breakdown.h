/* Explains a process's resident memory: the kernel says how much is resident where, and the ledger
 * says whose those addresses are. */
#pragma once

#include "os/procfs.h"
#include "record/resident/facts.h"

/* Resident anonymous memory, at addresses that no block has ever covered and nothing claims. */
struct stray {
    uint64_t start, end, bytes;
};

typedef VEC(struct stray) stray_list;

struct survey {
    struct profile_breakdown breakdown; /* its `rss` is 0 if /proc could not be read */
    uint64_t untouched_bytes;           /* of live blocks */
    const char *linked_allocator;       /* that has mappings; or NULL */
    stray_list strays;                  /* empty unless they exceed the allowance */
    uint64_t allowance; /* stray bytes that the loader, the allocator and Cairn may account for */
    uint64_t tls_bytes; /* of the allowance, what is known to be among the strays */
    bool has_locked_memory, has_huge_pages, has_go;
};

/* On any thread but the draining one. It changes the claims. The caller frees the strays. For
 * `verdicts`, see claim_linked_allocators. */
struct survey survey_take(pid_t pid, struct heap_facts *facts, struct map *verdicts);

/* The resident bytes that are the allocator's, in use or not. */
static inline uint64_t breakdown_malloc_bytes(const struct profile_breakdown *breakdown)
{
    return breakdown->heap + breakdown->inherited + breakdown->allocator;
}

/* A program that frees its heap leaves its RSS where it was, or has it trimmed before the next
 * reading. Either way the highest RSS was that of the heap's peak, and this makes the breakdown
 * describe that instant. It does nothing if anything else may have changed notably since then.
 * `others_near_peak` is the RSS outside malloc that was last read with the heap near its peak. */
void survey_date_back(struct survey *survey, const struct heap_facts *facts, uint64_t max_rss,
                      uint64_t *others_near_peak);

enum { GLIBC_ARENA_BYTES = 64 << 20 }; /* the size and alignment of a thread arena's heaps */

/* What each of those heaps starts with. The arena follows the header of its first heap. */
struct arena_heap {
    uint64_t arena, previous;
    uint64_t size, writable_size; /* bytes */
};

bool arena_heap_is_sound(struct arena_heap heap);

/* By its address alone, which any large mapping may have by chance. */
bool area_may_be_glibc_arena(const struct area *area);
