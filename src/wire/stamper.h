/* Decides which of a thread's events need a stamp, and makes those stamps.
 *
 * The recorder merges rings by their stamps, and an event without one counts at its ring's latest.
 * The events from one stamp to the next are a run. A run may go on while all of this holds:
 *
 * - The thread owns the zone of addresses that the event is in, and that of its previous
 *   allocation. Another thread's event there takes the ownership away, and so does the next
 *   allocation of a thread whose previous one is there. So events on one address,
 *   and those that decide whether a block is temporary, always keep their order.
 * - It has the turn, which any other thread's heap event takes away. So the order of all events is
 *   exact. Only a thread that has seen another allocate during one of its own calls is racing: it
 *   does without the turn until the next tick.
 * - There has been no tick. The recorder ticks in each round, and an agent at each barrier.
 * - The run is within its length and bytes. Those bound the errors in times and in a raced peak. */
#pragma once

#include "wire/clock.h"
#include "wire/event.h"
#include "wire/ring.h"

/* Who owns a zone: a stamper's tag, or 0. One array serves a process image. */
struct zone_owner {
    _Alignas(64) _Atomic uint32_t tag;
};

/* One thread's, for one ring. Safe in a signal handler, but not in two at once. */
struct stamper {
    uint64_t run_end;                /* the ring's position from which events need a stamp again */
    uint64_t bytes_left;             /* that the run may still allocate and free */
    const _Atomic uint32_t *watched; /* the turn, or the tick while racing */
    uint32_t expected;
    uint32_t tag;
    struct zone_owner *zones;
    struct zone_owner *last_zone; /* of the latest allocation */

    uint64_t ticks;     /* of the latest stamp */
    uint64_t run_start; /* the ring's position after it */
    uint32_t ticks_per_us;
    uint32_t calm_left, sample_left; /* stamps that are still due, for either reason */
    uint32_t gap_debt;               /* runs that have yet to make up for long gaps */
    int64_t until_sample;            /* bytes of runs */
    uint32_t run_length;             /* how many bytes of events may follow a stamped one */
    uint32_t tick;                   /* as last seen */
    uint32_t unowned_stamps;         /* made without the zone or the turn */
    uint32_t contested_turns;        /* claims of the turn that were lost to another thread */
    bool is_racing;
    struct stamper_clock {
        uint64_t (*read)(void); /* NULL for the processor's counter */
        bool is_fenced;         /* whether other threads of the process report too */
    } clock;
    const struct ring_writer *writer;
    struct stamper *outer; /* see stamper_start */
};

/* For a stamper that is zeroed or was started before, and a writer whose ring has the slot. A
 * signal handler that has interrupted a thread's hook gives that thread's stamper as `outer`, and
 * then stamps every event. Otherwise it is NULL. */
void stamper_start(struct stamper *stamper, const struct ring_writer *writer, uint32_t slot,
                   struct zone_owner zones[WIRE_ZONES], struct stamper_clock clock,
                   struct stamper *outer);

static inline __attribute__((always_inline)) bool stamper_finds(const _Atomic uint32_t *word,
                                                                uint32_t value)
{
    return __builtin_expect(atomic_load_explicit(word, memory_order_relaxed) == value, 1);
}

/* Whether a heap event needs no stamp, and the ring has room for it if it is no call with frames.
 * It would start at `head`, and changes the heap by at most `bytes`. If not, it must get one. */
static inline __attribute__((always_inline)) bool stamper_may_skip(struct stamper *stamper,
                                                                   uint64_t head, uint64_t address,
                                                                   uint64_t bytes, bool obtains)
{
    if (__builtin_expect(head >= stamper->run_end || bytes > stamper->bytes_left, 0))
        return false;
    stamper->bytes_left -= bytes;
    struct zone_owner *zone = &stamper->zones[wire_zone(address)];
    if (!stamper_finds(&zone->tag, stamper->tag) ||
        !stamper_finds(stamper->watched, stamper->expected))
        return false;
    if (!obtains)
        return true;
    if (!stamper_finds(&stamper->last_zone->tag, stamper->tag))
        return false;
    stamper->last_zone = zone;
    return true;
}

/* These give the word to put before an event. */
uint64_t stamper_stamp_heap(struct stamper *stamper, uint64_t address, bool obtains);
uint64_t stamper_stamp_other(struct stamper *stamper, enum wire_kind kind);

/* The bytes of an event whose effect on the heap is not known. */
#define STAMPER_ANY_BYTES UINT64_MAX

/* The writer must have room for a stamp and the event. Writes the stamp, and the event's first
 * word, and returns where that is. The caller commits the event. */
static inline __attribute__((always_inline)) void *stamper_begin_stamped(struct stamper *stamper,
                                                                         struct ring_writer *writer,
                                                                         enum wire_kind kind,
                                                                         uint64_t value)
{
    uint64_t *words = ring_next(writer);
    words[1] = wire_head(kind, value);
    words[0] = wire_is_heap(kind) ? stamper_stamp_heap(stamper, value, wire_obtains(kind))
                                  : stamper_stamp_other(stamper, kind);
    writer->head += sizeof *words;
    return words + 1;
}

static inline __attribute__((always_inline)) void *
stamper_begin_unstamped(struct ring_writer *writer, enum wire_kind kind, uint64_t value)
{
    uint64_t *word = ring_next(writer);
    *word = wire_head(kind, value);
    return word;
}

/* One of those two, as is needed. */
static inline __attribute__((always_inline)) void *stamper_begin(struct stamper *stamper,
                                                                 struct ring_writer *writer,
                                                                 enum wire_kind kind,
                                                                 uint64_t value, uint64_t bytes)
{
    bool concerns_own_ring = kind == WIRE_REMEMBER;
    if (concerns_own_ring || (wire_is_heap(kind) && stamper_may_skip(stamper, writer->head, value,
                                                                     bytes, wire_obtains(kind))))
        return stamper_begin_unstamped(writer, kind, value);
    return stamper_begin_stamped(stamper, writer, kind, value);
}
