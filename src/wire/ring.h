/* A queue of events from one thread to the recorder.
 *
 * Positions count bytes for ever and are taken modulo WIRE_BUFFER_BYTES. An event never straddles
 * the end: a WIRE_WRAP word skips to the start of the next lap. A writer whose reader keeps up
 * wraps early, so a quiet thread touches only a few pages.
 *
 * The first laps lie in the ring's own few bytes. A writer that outruns its reader grows the ring:
 * its WIRE_WRAP says that the laps from then on lie in the slot's large buffer. */
#pragma once

#include "base/invariant.h"
#include "wire/control.h"
#include "wire/patch/counting.h"

/* How the recording of an image began. Only after an exec has every one of its blocks been seen. */
enum wire_origin {
    WIRE_ORIGIN_EXEC, /* before any of the program's code ran */
    WIRE_ORIGIN_FORK, /* as the child of an image that was being recorded */
    WIRE_ORIGIN_LATE, /* while the program was running */
};

/* Which process image a ring belongs to. */
struct wire_identity {
    uint64_t image_id;
    uint64_t forked_from; /* the parent's image id with WIRE_ORIGIN_FORK; otherwise 0 */
    uint32_t origin;      /* enum wire_origin */
    uint32_t pid;         /* as the process sees it */
    uint32_t parent_pid;  /* likewise */
    uint32_t outer_pid;   /* in the recorder's PID namespace; 0 if unknown */
};

/* Before the recorder has read a request, and while it serves it. Answers are lower. */
#define WIRE_NO_ANSWER UINT32_MAX
#define WIRE_ANSWER_PENDING (UINT32_MAX - 1)

enum { RING_SMALL_BYTES = WIRE_SLOT_BYTES - 256 };

struct wire_ring {
    _Alignas(128) _Atomic uint64_t head; /* stored by the writer */
    _Alignas(128) _Atomic uint64_t tail; /* stored by the reader */
    _Atomic uint32_t wants_room;         /* a futex: the writer waits for `tail` to move */
    _Atomic uint32_t wants_release;      /* a futex: it waits while the recorder reads /proc */
    _Atomic uint32_t answer;             /* a futex: to its WIRE_REQUEST */
    _Atomic uint32_t run_bytes;          /* that may go without a stamp; the reader sets it */
    struct wire_identity identity;
    pthread_mutex_t exec_lock; /* robust, and held across exec: the kernel marks a success */
    _Alignas(128) uint8_t bytes[RING_SMALL_BYTES];
};

_Static_assert(SLOT_COUNTERS * sizeof(uint64_t) <= RING_SMALL_BYTES &&
                   sizeof(struct count_page) <= RING_SMALL_BYTES,
               "these take the place of a ring's bytes");

/* How the reader gets a ring's large buffer, when it needs it. `map` may give NULL. */
struct ring_buffer_source {
    uint8_t *(*map)(void *context, uint32_t slot);
    void *context;
    uint32_t slot;
};

/* The writer's private state. One thread uses it, and not from a signal handler at the same time.
 */
struct ring_writer {
    uint64_t head;
    uint64_t limit; /* there is known to be room up to here */
    uint8_t *bytes; /* of the present lap */
    struct wire_ring *ring;
    struct wire_control *control;
    bool (*grow)(struct ring_writer *); /* may call ring_grow, and says whether it did */
    uint64_t first_grown;               /* the position at which the buffer was first used, or 0 */
    uint32_t span;                      /* how much of a lap is in use */
    bool never_waits;
    volatile bool abandoned; /* nobody reads this ring, so never wait */
};

enum {
    RING_SMALL_EVENT_BYTES = 4608, /* a larger event needs a ring that can grow */
    RING_MAX_EVENT_BYTES = WIRE_BUFFER_BYTES / 2,
    RING_PREFETCH_BYTES = 512,
};

void ring_writer_open(struct ring_writer *writer, struct wire_control *control,
                      struct wire_ring *ring, const struct wire_identity *identity,
                      bool (*grow)(struct ring_writer *));

/* The large buffer that the writer is using, or NULL. */
static inline uint8_t *ring_buffer(const struct ring_writer *writer)
{
    return writer->ring && writer->bytes != writer->ring->bytes ? writer->bytes : NULL;
}

/* Move the writer to the large buffer and back, between events. No signal handler may run
 * meanwhile. After the second, the writer needs its mapping of the buffer no more. */
void ring_grow(struct ring_writer *writer, uint8_t *buffer);
bool ring_shrink(struct ring_writer *writer); /* false if the ring is small, or too full */

bool ring_make_room(struct ring_writer *writer, size_t size);

static inline bool ring_has_room(const struct ring_writer *writer, size_t size)
{
    return writer->head + size <= writer->limit;
}

/* Where an event goes that starts at `head`, in the present lap. */
static inline void *ring_place(struct ring_writer *writer, uint64_t head)
{
    uint8_t *place = writer->bytes + head % WIRE_BUFFER_BYTES;
    prefetch_to_write(place + RING_PREFETCH_BYTES); /* the reader's processor has it */
    if (!place)
        __builtin_unreachable();
    return place;
}

/* Where the next event goes, if there is room. */
static inline void *ring_next(struct ring_writer *writer)
{
    return ring_place(writer, writer->head);
}

/* Room for `size` bytes, a multiple of 8. Waits while the ring is full. NULL if nobody reads it,
 * or if it is full and the writer never waits. */
static inline void *ring_reserve(struct ring_writer *writer, size_t size)
{
    if (__builtin_expect(!ring_has_room(writer, size), 0) && !ring_make_room(writer, size))
        return NULL;
    return ring_next(writer);
}

/* These publish at most what was reserved. */
static inline void ring_commit_up_to(struct ring_writer *writer, uint64_t head)
{
    INVARIANT(head > writer->head && head % 8 == 0 && head <= writer->limit);
    writer->head = head;
    atomic_store_explicit(&writer->ring->head, head, memory_order_release);
}

static inline void ring_commit(struct ring_writer *writer, size_t size)
{
    ring_commit_up_to(writer, writer->head + size);
}

/* For the reader, since the program may overwrite a value between its check and its use. */
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))

/* The reader's private state. Its user advances `position` by whole events that ring_peek gave. */
struct ring_reader {
    uint64_t position;
    uint64_t released; /* the position, when last given back */
    uint64_t end;      /* the head, when last looked at */
    struct wire_ring *ring;
    const uint8_t *buffer; /* if the present lap lies there */
    struct ring_buffer_source source;
};

/* Looks for new events. False if the head makes no sense. */
bool ring_refresh(struct ring_reader *reader);

/* The next event and how many bytes it may take up, at least 8; NULL if there is none. Sets
 * `available` to 0 if the ring is merely empty, and to something else if it holds junk. */
const void *ring_peek(struct ring_reader *reader, size_t *available);

/* Gives what has been read back to the writer, and wakes it if it waits. */
void ring_release(struct ring_reader *reader);

/* Drops all that has been written, whatever state the ring is in. */
void ring_discard(struct ring_reader *reader);
