/* A frame's unwind information reduced to one word, and a cache of those by return address.
 *
 * "Return address" means throughout an address one past the instruction meant, so the program
 * counter of interrupted code is passed plus one. */
#pragma once

#include "unwind/memory.h"
#include "unwind/tables/eh_frame.h"

#include <stdatomic.h>

/* The caller's return address is at CFA - rule_slot_distance, or in the link register if that is 0.
 * Its frame pointer is at CFA - rule_fp_distance, or unchanged if that is 0. */
enum rule_kind {
    RULE_UNKNOWN,   /* not a code address */
    RULE_FROM_SP,   /* CFA = sp + rule_offset */
    RULE_FROM_FP,   /* CFA = fp + rule_offset */
    RULE_REALIGNED, /* CFA = *(fp - rule_offset); the caller's frame pointer is at fp */
    RULE_ROOT,      /* the outermost frame */
    RULE_PLANTED,   /* a root that no call made: the start of a function, as makecontext stores */
    RULE_COMPLEX,   /* the whole table row is needed */
    RULE_RECORD,    /* fp points at the caller's fp and return address; the CFA is unknown */
};

typedef uint32_t unwind_rule;

enum { RULE_KIND_BITS = 3, RULE_BITS = 30 };

static inline enum rule_kind rule_kind(unwind_rule rule)
{
    return rule & ((1u << RULE_KIND_BITS) - 1);
}

/* How a rule is packed. Also RULE_FRAME_POINTER, for code without tables, which is taken to keep a
 * frame pointer, and RULE_FRAMELESS, for a function's first instruction. */
#if defined(__x86_64__)
#include "unwind/rule_x86_64.h"
#else
#include "unwind/rule_aarch64.h"
#endif

/* The return from a signal handler, where no table describes it. Its kind is RULE_COMPLEX. */
#define RULE_SIGNAL_RETURN ((unwind_rule)RULE_COMPLEX | 1u << RULE_KIND_BITS)

/* RULE_FRAME_POINTER, where the caller may be on another stack. Its kind is RULE_COMPLEX too. */
#define RULE_OTHER_STACK ((unwind_rule)RULE_COMPLEX | 2u << RULE_KIND_BITS)

/* Whether the instructions there call for RULE_SIGNAL_RETURN. `code` is read in aligned words. */
bool rule_is_signal_return(const struct unwind_memory *code, uint64_t return_address);

/* RULE_UNKNOWN if the tables do not cover the address. */
unwind_rule rule_from_tables(const struct unwind_tables *tables, uint64_t return_address);

enum { RULE_CACHE_INDEX_BITS = 14, RULE_CACHE_GROUP_SETS = 32 };

/* Two-way associative. An entry is one word, address bits above a rule, so any thread or signal
 * handler may read and write with no lock. Zeroed memory is an empty cache. */
struct rule_cache {
    _Atomic uint64_t sets[1 << RULE_CACHE_INDEX_BITS][2];
    /* By group of sets. Clearing the others would only fault their pages in. */
    _Atomic bool is_used[(1 << RULE_CACHE_INDEX_BITS) / RULE_CACHE_GROUP_SETS];
};

/* How many of its pages have had an entry since it was cleared. */
size_t rule_cache_count_pages(const struct rule_cache *cache, size_t page_bytes);

/* Where a walk gets its rules. */
struct rule_source {
    struct rule_cache *cache;
    /* Called on a cache miss. */
    unwind_rule (*find_rule)(void *context, uint64_t return_address);
    /* Called for a RULE_COMPLEX frame. */
    bool (*find_tables)(void *context, uint64_t return_address, struct unwind_tables *tables);
    void *context;
    /* Copies code that lies within one page of 4 KiB, if it can be read. May be NULL. */
    bool (*read_code)(void *context, uint64_t address, void *bytes, size_t size);
};

/* For a return address that no table covers: what the instructions there prove, or else
 * RULE_FRAME_POINTER. */
unwind_rule rule_from_code(const struct rule_source *source, uint64_t return_address,
                           bool is_generated);

/* For such code that was interrupted at `pc`; RULE_UNKNOWN if nothing is proven. This is not for
 * the cache, since a JIT compiler may put other code there. */
unwind_rule rule_from_interrupted_code(const struct rule_source *source, uint64_t pc);

static inline _Atomic uint64_t *rule_cache_set(struct rule_cache *cache, uint64_t return_address)
{
    uint64_t index = return_address ^ return_address >> RULE_CACHE_INDEX_BITS;
    return cache->sets[index & ((1u << RULE_CACHE_INDEX_BITS) - 1)];
}

unwind_rule rule_learn(const struct rule_source *source, uint64_t return_address);

static inline unwind_rule rule_get(const struct rule_source *source, uint64_t return_address)
{
    _Atomic uint64_t *set = rule_cache_set(source->cache, return_address);
    uint64_t tag = return_address >> RULE_CACHE_INDEX_BITS;
    uint64_t entry = atomic_load_explicit(&set[0], memory_order_acquire);
    if (__builtin_expect(entry >> RULE_BITS != tag, 0)) {
        entry = atomic_load_explicit(&set[1], memory_order_acquire);
        if (entry >> RULE_BITS != tag)
            return rule_learn(source, return_address);
    }
    return entry & ((1u << RULE_BITS) - 1);
}

void rule_cache_clear(struct rule_cache *cache);
