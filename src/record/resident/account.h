/* Explains a process's resident memory: the kernel says how much is resident where, and the ledger
 * says whose those addresses are. */
#pragma once

#include "record/ledger/image.h"
#include "record/system/procfs.h"

enum owner {
    OWNER_UNKNOWN,
    OWNER_ALLOCATOR,
    OWNER_LARGE_BLOCK, /* the allocator's too, but it may never have been touched */
    OWNER_MAPPING,
    OWNER_FILE,
    OWNER_STACK,
    OWNER_CAIRN,
    OWNERS,
};

struct claim {
    uint64_t start, end;
    enum owner owner;
};

/* What the ledger knew of an image at one instant. */
struct heap_facts {
    uint64_t time_ns;
    uint64_t live_bytes, live_blocks;
    bool uses_glibc;
    bool is_exiting;          /* and with no inherited blocks, so its counts can be compared */
    uint64_t allocator_bytes; /* what the allocator said then; or 0 */
    VEC(struct claim) claims;
    VEC(uint32_t) tids;
};

/* On the draining thread. */
struct heap_facts heap_facts_gather(const struct image *image, uint64_t time_ns);
void heap_facts_free(struct heap_facts *facts);

/* By its address, which is all that tells. */
bool area_is_glibc_arena(const struct area *area);

/* On any other thread; it reorders the claims. Its `rss` is 0 if /proc could not be read. */
struct profile_account account_take(pid_t pid, struct heap_facts *facts);
