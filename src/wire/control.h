/* The memory that a recorder shares with all its agents: one sparse file, holding a control block
 * a small slot for each ring, and a large buffer for each slot. Slots are mapped by the group, and
 * buffers only for busy rings. Agent and recorder come from one build, so the layout is private.
 * A faulty program can overwrite any of it: the recorder trusts nothing that it reads there. */
#pragma once

#include "wire/locks/questions.h"
#include "wire/patch/plan.h"
#include "wire/system.h"

#include <pthread.h>
#include <stddef.h>

enum {
    WIRE_VERSION = 1,
    WIRE_CONTROL_BYTES = 128 << 10, /* offsets are whole pages at every page size */
    WIRE_SLOT_BYTES = 8 << 10,
    WIRE_BUFFER_BYTES = 1 << 20,
    WIRE_MAX_SLOTS = 32768,
    WIRE_GROUP_SLOTS = 64, /* a word of each bitmap */
    WIRE_GROUP_BYTES = WIRE_GROUP_SLOTS * WIRE_SLOT_BYTES,
    WIRE_MAX_GROUPS = WIRE_MAX_SLOTS / WIRE_GROUP_SLOTS,
};

enum doorbell { DOORBELL_AWAKE, DOORBELL_ASLEEP, DOORBELL_RUNG };

/* Why a part of a recording is missing, where the agent cannot say so in a ring. */
enum wire_gap {
    WIRE_GAP_SANDBOX,    /* a seccomp filter would have killed the program for the agent's calls */
    WIRE_GAP_SHELL,      /* system or popen ran a shell that could not take the agent */
    WIRE_GAP_NO_COUNTER, /* the program forbade itself to read the processor's counter */
    WIRE_GAP_NO_SLOT,    /* these five kept a thread from getting a ring: all are taken */
    WIRE_GAP_MEMORY_LIMIT, /* RLIMIT_AS or RLIMIT_DATA */
    WIRE_GAP_LOCK_LIMIT,   /* RLIMIT_MEMLOCK */
    WIRE_GAP_NO_MAPPING,   /* the kernel's own limits */
    WIRE_GAP_REFUSED,      /* a seccomp filter, or the fear of one */
    WIRE_GAP_UNPATCHED,    /* the recorder could not write the pending jumps */
    WIRE_GAP_UNJOINED,     /* it could not join a running child */
    WIRE_GAPS,
};

/* When a process was last sent a signal by another. One that dies of it cannot tell the time. */
struct wire_signalled {
    _Atomic uint64_t pid, ticks;
};

enum { WIRE_SIGNALLED_SLOTS = 64 };

struct wire_control {
    uint32_t version;
    uint32_t clock; /* enum wire_clock */
    uint32_t slot_count;
    uint32_t follows_children;
    uint32_t records_heap, counts_calls;
    uint32_t scans;        /* enum scan_mode */
    uint32_t sample_bytes; /* 0: the heap is exact. Otherwise no writer waits for room */
    uint64_t sample_seed;
    uint64_t name;                  /* as in the ticket */
    uint32_t timer_hz;              /* 0: the agent takes no CPU samples */
    _Atomic uint32_t closed;        /* the recorder reads no more */
    pthread_mutex_t recorder_alive; /* robust, and held for good: the kernel marks a death */

    _Alignas(64) _Atomic uint32_t doorbell;
    _Atomic uint32_t has_announcements;
    _Atomic uint64_t last_image_id;
    _Atomic uint64_t lost_events;
    /* An image whose frees are filling a ring that never waits, or 0. Each round clears it. */
    _Atomic uint64_t crowded_image;
    _Atomic uint64_t own_faults;   /* that agents know they have caused, outside their rings */
    _Atomic uint32_t gaps;         /* a bit for each enum wire_gap */
    _Atomic uint32_t program_pid;  /* the command's process, or 0 */
    _Atomic uint32_t death_signal; /* that it has asked to get when its parent dies, or 0 */
    struct wire_signalled signalled[WIRE_SIGNALLED_SLOTS]; /* by pid, modulo their number */

    /* A futex: the low half of the id of an image that is about to be scanned, or 0. Its threads do
     * not begin a realloc meanwhile. */
    _Alignas(64) _Atomic uint32_t image_to_scan;

    struct lock_questions lock_questions;

    /* See wire/stamper.h. */
    _Alignas(128) _Atomic uint32_t turn; /* the tag of the stamper that has it, or 0 */
    _Atomic uint32_t has_race;           /* one has begun since the recorder cleared this */
    _Alignas(128) _Atomic uint32_t tick;
    _Atomic uint32_t ticks_per_us;      /* of the clock; 0 until it has been measured */
    _Atomic uint32_t events_per_sample; /* of lifetimes */

    /* A bit per slot. An agent sets it in `claimed`, fills in the ring's header and sets it in
     * `announced`. The recorder clears the second at once and the first when the image has ended.
     */
    _Alignas(64) _Atomic uint64_t claimed[WIRE_MAX_GROUPS];
    _Atomic uint64_t announced[WIRE_MAX_GROUPS];

    /* See record/patch/pending_jumps.h. The second is the address of a struct pending_jumps. */
    _Atomic uint64_t writes_jumps, pending_jumps;
    struct plan_shelf plans;
};

static inline uint32_t wire_group_count(uint32_t slot_count)
{
    return (slot_count + WIRE_GROUP_SLOTS - 1) / WIRE_GROUP_SLOTS;
}

static inline uint64_t wire_group_offset(uint32_t group)
{
    return WIRE_CONTROL_BYTES + (uint64_t)group * WIRE_GROUP_BYTES;
}

/* With `slot_count` as the slot, this is the size of the file. */
static inline uint64_t wire_buffer_offset(uint32_t slot_count, uint32_t slot)
{
    return wire_group_offset(wire_group_count(slot_count)) + (uint64_t)slot * WIRE_BUFFER_BYTES;
}

/* Makes a robust mutex, and locks it. It is never unlocked, which would follow pointers that the
 * program could have overwritten. */
static inline void wire_hold_for_good(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutex_lock(mutex);
}

/* Whether the kernel found a robust mutex held by a thread that died or called exec. */
static inline bool wire_holder_is_gone(const pthread_mutex_t *mutex)
{
    return (unsigned)__atomic_load_n(&mutex->__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED;
}

static inline bool wire_recorder_is_gone(const struct wire_control *control)
{
    return control->closed || wire_holder_is_gone(&control->recorder_alive);
}

static inline void wire_wake_recorder(struct wire_control *control)
{
    if (atomic_exchange(&control->doorbell, DOORBELL_RUNG) == DOORBELL_ASLEEP)
        futex_wake(&control->doorbell);
}

enum wire_tick { WIRE_BARRIER_TICK = 1, WIRE_RECORDER_TICK = 1 << 16 };

/* Every thread's next event gets a stamp. */
static inline void wire_tick(struct wire_control *control, enum wire_tick kind)
{
    control->tick += kind;
    if (control->turn)
        control->turn = 0;
}

/* Takes the lowest free slot of a group, or of all. False if there is none. */
bool wire_claim_slot_in(struct wire_control *control, uint32_t group, uint32_t *slot);
bool wire_claim_slot(struct wire_control *control, uint32_t *slot);

/* For a new program: prefers an empty group, which leaves room for its threads and children. */
bool wire_claim_first_slot(struct wire_control *control, uint32_t *slot);

void wire_announce_slot(struct wire_control *control, uint32_t slot);
void wire_release_slot(struct wire_control *control, uint32_t slot);
