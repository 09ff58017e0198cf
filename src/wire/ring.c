#include "wire/ring.h"

#include "wire/event.h"

#include <sys/param.h>

_Static_assert(sizeof(struct wire_ring) <= WIRE_SLOT_BYTES, "a ring must fit in its slot");

enum {
    FIRST_SPAN = 16 << 10,
    FIRST_SPAN_WITHOUT_WAITS = 256 << 10, /* right after a wrap, only about a span is free */
    WRAP_BYTES = sizeof(uint64_t),        /* always left free, for the WIRE_WRAP word */
    WAKE_BYTES = WIRE_RING_BYTES / 4,
    PATIENCE_NS = 100000000, /* how often a waiting writer checks that the recorder lives */
};

void ring_writer_open(struct ring_writer *writer, struct wire_control *control,
                      struct wire_ring *ring, const struct wire_identity *identity)
{
    bool never_waits = control->sample_bytes;
    *writer = (struct ring_writer){.ring = ring,
                                   .control = control,
                                   .span = never_waits ? FIRST_SPAN_WITHOUT_WAITS : FIRST_SPAN,
                                   .never_waits = never_waits};
    ring->head = ring->tail = 0;
    ring->wants_room = ring->wants_release = 0;
    ring->identity = *identity;
    ring->exec_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static bool widen(struct ring_writer *writer)
{
    if (writer->span == WIRE_RING_BYTES)
        return false;
    writer->span *= 2;
    return true;
}

static void wait_for_reader(struct ring_writer *writer, uint64_t tail)
{
    struct wire_ring *ring = writer->ring;
    ring->head = writer->head; /* in case the program overwrote it */
    ring->wants_room = true;
    wire_wake_recorder(writer->control);
    if (ring->tail == tail)
        futex_wait(&ring->wants_room, true, PATIENCE_NS);
}

static bool refuse(struct ring_writer *writer)
{
    wire_wake_recorder(writer->control);
    return false;
}

bool ring_make_room(struct ring_writer *writer, size_t size)
{
    while (!writer->abandoned && !wire_recorder_is_gone(writer->control)) {
        uint64_t tail = writer->ring->tail, unread = writer->head - tail;
        uint64_t offset = writer->head % WIRE_RING_BYTES, needed = size + WRAP_BYTES;
        if (offset + needed > writer->span) {
            /* A wrap that gains no room would only throw away what smaller events can use. */
            bool is_in_vain = writer->never_waits && unread + needed > offset;
            if ((unread > writer->span / 2 || needed > writer->span / 2 || is_in_vain) &&
                widen(writer))
                continue;
            if (is_in_vain)
                return refuse(writer);
            *(uint64_t *)(writer->ring->bytes + offset) = WIRE_WRAP;
            ring_commit(writer, WIRE_RING_BYTES - offset);
        } else if (unread > WIRE_RING_BYTES - needed) {
            widen(writer);
            if (writer->never_waits)
                return refuse(writer);
            wait_for_reader(writer, tail);
        } else {
            if (unread >= WAKE_BYTES && (offset >= WAKE_BYTES || writer->never_waits))
                wire_wake_recorder(writer->control);
            uint64_t room = MIN(writer->span - offset, WIRE_RING_BYTES - unread);
            writer->limit = writer->head + MIN(room, needed + WAKE_BYTES) - WRAP_BYTES;
            return true;
        }
    }
    return false;
}

bool ring_refresh(struct ring_reader *reader)
{
    uint64_t head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
    /* A wrap may skip nearly a whole ring beyond a full one. */
    if (head - reader->position >= 2 * (uint64_t)WIRE_RING_BYTES || head < reader->end || head % 8)
        return false;
    reader->end = head;
    return true;
}

const void *ring_peek(struct ring_reader *reader, size_t *available)
{
    for (;;) {
        uint64_t offset = reader->position % WIRE_RING_BYTES, to_wrap = WIRE_RING_BYTES - offset;
        *available = MIN(reader->end - reader->position, to_wrap);
        const uint64_t *event = (const uint64_t *)(reader->ring->bytes + offset);
        if (*available < to_wrap || *event != WIRE_WRAP)
            return *available >= sizeof(struct wire_event) ? event : NULL;
        reader->position += to_wrap;
    }
}

void ring_release(struct ring_reader *reader)
{
    struct wire_ring *ring = reader->ring;
    reader->released = reader->position;
    if (atomic_load_explicit(&ring->tail, memory_order_relaxed) != reader->position)
        ring->tail = reader->position;
    if (ring->wants_room) {
        ring->wants_room = false;
        futex_wake(&ring->wants_room);
    }
}

void ring_discard(struct ring_reader *reader)
{
    reader->position = reader->end = reader->ring->head;
    ring_release(reader);
}
