/* The parts of the recorder's file that this process has mapped. */
#pragma once

#include "agent/common/agent.h"
#include "wire/ring.h"

enum { SPARE_GROUPS = 15 };

/* Of one recorder's file. A forked child goes on with its parent's. */
struct views {
    struct wire_control *control;
    uint32_t slot_count;
    struct wire_ring *_Atomic groups[WIRE_MAX_GROUPS];
    /* Made ready while there was a descriptor, for the first ring. */
    _Atomic bool has_first_slot;
    uint32_t first_slot;
    uint8_t *first_buffer; /* or NULL */
    /* Likewise, for when a seccomp filter forbids mapping more. NULL once used or given up. */
    struct wire_ring *_Atomic spares[SPARE_GROUPS];
    uint32_t first_spare; /* its group */
};

/* Maps the control block, over the one that `views` may have, and what the first rings need. So
 * most programs never map more. `views` is new, or nobody writes to its rings any more. */
bool views_open(struct views *views, long file);

/* Spares are mapped only while address space is free, and go before it can be missed. `views` may
 * be NULL. */
size_t views_spare_bytes(const struct views *views);
void views_drop_spares(struct views *views);
/* Only if no thread has one of them. */
void views_unmap_rings(struct views *views);

/* Set once slots hold counters of calls, to which a thread may write at any time. Private pages
 * then take the place of the rings. */
extern HIDDEN bool views_keep_rings_writable;

/* The next three are for a side stack. They need no descriptor, path or privilege, so they work
 * whatever the program has done to those. */

/* Claims a slot and gives its ring, with `buffer` set to its buffer if that is mapped already. NULL
 * if there is none to be had, and then `gap` says why. */
struct wire_ring *views_claim_ring(struct views *views, uint32_t *slot, uint8_t **buffer,
                                   enum wire_gap *gap);

/* NULL unless the process has memory to spare. */
uint8_t *views_map_buffer(struct views *views, uint32_t slot);
void views_unmap_buffer(uint8_t *buffer);

enum { MAX_BUFFERS = 512 };

extern HIDDEN struct buffers {
    _Atomic uint32_t count; /* mapped, or about to be */
    _Atomic uint32_t bans;  /* while there are any, none is mapped and threads give theirs up */
    uint8_t *_Atomic mapped[MAX_BUFFERS];
} buffers;

/* In a forked child, for a writer that was interrupted: it goes on writing, but to nowhere. */
void views_detach_writer(struct views *views, struct ring_writer *writer);

/* After that: lets go of the buffers, which belong to the parent's rings. `views` may be NULL. */
void views_leave_parent(struct views *views);

/* Whether RLIMIT_AS is set, so that what the agent maps is taken from the program. */
bool views_share_address_limit(void);

/* Why the kernel gave this error number for a mapping. */
enum wire_gap views_explain(int error);
