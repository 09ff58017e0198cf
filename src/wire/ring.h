/* A queue of events from one thread to the recorder.
 *
 * Positions count bytes for ever and are taken modulo the ring's size. An event never straddles the
 * end: a WIRE_WRAP word skips to the start. A writer whose reader keeps up wraps early, so a quiet
 * thread touches only a few pages. */
#pragma once

#include "wire/control.h"

/* As a parent: the image has blocks from before the recording, as a forked one has. */
#define WIRE_UNRECORDED_IMAGE UINT64_MAX

/* Which process image a ring belongs to. */
struct wire_identity {
    uint64_t image_id;
    uint64_t forked_from; /* the parent's image id; 0 for an image that began with exec */
    uint32_t pid;         /* as the process sees it */
    uint32_t parent_pid;  /* likewise */
    uint32_t outer_pid;   /* in the recorder's PID namespace; 0 if unknown */
};

/* Before the recorder has read a request, and while it serves it. Answers are lower. */
#define WIRE_NO_ANSWER UINT32_MAX
#define WIRE_ANSWER_PENDING (UINT32_MAX - 1)

struct wire_ring {
    _Alignas(128) _Atomic uint64_t head; /* stored by the writer */
    _Alignas(128) _Atomic uint64_t tail; /* stored by the reader */
    _Atomic uint32_t wants_room;         /* a futex: the writer waits for `tail` to move */
    _Atomic uint32_t wants_release;      /* a futex: it waits while the recorder reads /proc */
    _Atomic uint32_t answer;             /* a futex: to its WIRE_REQUEST */
    struct wire_identity identity;
    pthread_mutex_t exec_lock; /* robust, and held across exec: the kernel marks a success */
    _Alignas(128) uint8_t bytes[WIRE_RING_BYTES];
};

/* The writer's private state. One thread uses it, and not from a signal handler at the same time.
 */
struct ring_writer {
    uint64_t head;
    uint64_t limit; /* there is known to be room up to here */
    struct wire_ring *ring;
    struct wire_control *control;
    uint32_t span; /* how much of the ring is in use */
    bool never_waits;
    volatile bool abandoned; /* nobody reads this ring, so never wait */
};

enum { RING_MAX_EVENT_BYTES = WIRE_RING_BYTES / 2, RING_PREFETCH_BYTES = 512 };

void ring_writer_open(struct ring_writer *writer, struct wire_control *control,
                      struct wire_ring *ring, const struct wire_identity *identity);

bool ring_make_room(struct ring_writer *writer, size_t size);

static inline bool ring_has_room(const struct ring_writer *writer, size_t size)
{
    return writer->head + size <= writer->limit;
}

/* Room for `size` bytes, a multiple of 8. Waits while the ring is full. NULL if nobody reads it,
 * or if it is full and the writer never waits. */
static inline void *ring_reserve(struct ring_writer *writer, size_t size)
{
    if (__builtin_expect(!ring_has_room(writer, size), 0) && !ring_make_room(writer, size))
        return NULL;
    uint8_t *place = writer->ring->bytes + writer->head % WIRE_RING_BYTES;
    prefetch_to_write(place + RING_PREFETCH_BYTES); /* the reader's processor has it */
    if (!place)
        __builtin_unreachable();
    return place;
}

static inline void ring_commit(struct ring_writer *writer, size_t size)
{
    writer->head += size;
    atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);
}

/* For the reader, since the program may overwrite a value between its check and its use. */
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))

/* The reader's private state. */
struct ring_reader {
    uint64_t position;
    uint64_t released; /* the position, when last given back */
    uint64_t end;      /* the head, when last looked at */
    struct wire_ring *ring;
};

/* Looks for new events. False if the head makes no sense. */
bool ring_refresh(struct ring_reader *reader);

/* The next event and how many bytes it may take up, at least 16; NULL if there is none. Sets
 * `available` to 0 if the ring is merely empty, and to something else if it holds junk. */
const void *ring_peek(struct ring_reader *reader, size_t *available);

/* Gives what has been read back to the writer, and wakes it if it waits. */
void ring_release(struct ring_reader *reader);

/* Drops all that has been written, whatever state the ring is in. */
void ring_discard(struct ring_reader *reader);
