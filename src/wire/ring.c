#include "wire/ring.h"

#include "wire/event.h"

#include <sys/param.h>

_Static_assert(sizeof(struct wire_ring) == WIRE_SLOT_BYTES, "a ring must fill its slot");

/* The value of a WIRE_WRAP: where the next lap lies. */
enum next_lap { IN_SAME_PLACE, IN_BUFFER, IN_SLOT };

/* A writer that grows its ring can be this far ahead, with all that its wraps have skipped. */
#define MAX_LEAD (3 * (uint64_t)WIRE_BUFFER_BYTES)

enum {
    FIRST_SPAN = 16 << 10,
    FIRST_SPAN_WITHOUT_WAITS = 256 << 10, /* right after a wrap, only about a span is free */
    WRAP_BYTES = sizeof(uint64_t),        /* always left free, for the WIRE_WRAP word */
    WAKE_BYTES = WIRE_BUFFER_BYTES / 4,
    PATIENCE_NS = 100000000, /* how often a waiting writer checks that the recorder lives */
};

void ring_writer_open(struct ring_writer *writer, struct wire_control *control,
                      struct wire_ring *ring, const struct wire_identity *identity,
                      bool (*grow)(struct ring_writer *))
{
    *writer = (struct ring_writer){.bytes = ring->bytes,
                                   .ring = ring,
                                   .control = control,
                                   .grow = grow,
                                   .span = RING_SMALL_BYTES,
                                   .never_waits = control->sample_bytes};
    ring->head = ring->tail = 0;
    ring->wants_room = ring->wants_release = ring->run_bytes = 0;
    ring->identity = *identity;
    ring->exec_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* All of a buffer is free at first, whatever the reader still has to read in the slot. */
static uint64_t count_unread(const struct ring_writer *writer, uint64_t tail)
{
    return writer->head - MAX(tail, writer->first_grown);
}

static bool can_wrap(uint64_t unread)
{
    return unread <= WIRE_BUFFER_BYTES - WRAP_BYTES;
}

static void wrap(struct ring_writer *writer, enum next_lap next)
{
    uint64_t offset = writer->head % WIRE_BUFFER_BYTES;
    INVARIANT(offset + WRAP_BYTES <= writer->span);
    *(uint64_t *)(writer->bytes + offset) = wire_head(WIRE_WRAP, next);
    writer->head += WIRE_BUFFER_BYTES - offset;
    writer->ring->head = writer->head;
}

void ring_grow(struct ring_writer *writer, uint8_t *buffer)
{
    wrap(writer, IN_BUFFER);
    writer->bytes = buffer;
    writer->span = writer->never_waits ? FIRST_SPAN_WITHOUT_WAITS : FIRST_SPAN;
    if (!writer->first_grown)
        writer->first_grown = writer->head;
}

bool ring_shrink(struct ring_writer *writer)
{
    if (!ring_buffer(writer) || !can_wrap(count_unread(writer, writer->ring->tail)))
        return false;
    wrap(writer, IN_SLOT);
    writer->bytes = writer->ring->bytes;
    writer->span = RING_SMALL_BYTES;
    return true;
}

static bool widen(struct ring_writer *writer)
{
    if (!ring_buffer(writer))
        return writer->grow(writer);
    if (writer->span == WIRE_BUFFER_BYTES)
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
    INVARIANT(size <= RING_MAX_EVENT_BYTES && writer->head % 8 == 0);
    while (!writer->abandoned && !wire_recorder_is_gone(writer->control)) {
        uint64_t tail = writer->ring->tail, unread = count_unread(writer, tail);
        uint64_t offset = writer->head % WIRE_BUFFER_BYTES, needed = size + WRAP_BYTES;
        if (offset + needed > writer->span && can_wrap(unread)) {
            /* A wrap that gains no room would only throw away what smaller events can use. */
            bool is_in_vain = writer->never_waits && unread + needed > offset;
            if ((unread > writer->span / 2 || needed > writer->span / 2 || is_in_vain) &&
                widen(writer))
                continue;
            if (is_in_vain || needed > writer->span)
                return refuse(writer);
            wrap(writer, IN_SAME_PLACE);
        } else if (unread > WIRE_BUFFER_BYTES - needed) {
            if (ring_buffer(writer))
                widen(writer);
            else if (can_wrap(unread) && writer->grow(writer))
                continue;
            if (writer->never_waits)
                return refuse(writer);
            wait_for_reader(writer, tail);
        } else {
            if (unread >= WAKE_BYTES && (offset >= WAKE_BYTES || writer->never_waits))
                wire_wake_recorder(writer->control);
            uint64_t room = MIN(writer->span - offset, WIRE_BUFFER_BYTES - unread);
            writer->limit = writer->head + MIN(room, needed + WAKE_BYTES) - WRAP_BYTES;
            INVARIANT(ring_has_room(writer, size) &&
                      unread + writer->limit - writer->head < WIRE_BUFFER_BYTES);
            return true;
        }
    }
    return false;
}

/* Whatever the shared memory holds, the reader stays aligned and never passes the head it saw. */
static void check_reader(const struct ring_reader *reader)
{
    INVARIANT(reader->position % 8 == 0 && reader->end % 8 == 0);
    INVARIANT(reader->end - reader->position < MAX_LEAD);
}

bool ring_refresh(struct ring_reader *reader)
{
    check_reader(reader);
    uint64_t head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
    if (head - reader->position >= MAX_LEAD || head < reader->end || head % 8)
        return false;
    reader->end = head;
    return true;
}

/* False if the word is junk, or leads to a buffer that cannot be mapped now. In that case the ring
 * passes for empty. */
static bool follow_wrap(struct ring_reader *reader, uint64_t word, size_t *available)
{
    if (word == wire_head(WIRE_WRAP, IN_BUFFER)) {
        const uint8_t *buffer = reader->source.map(reader->source.context, reader->source.slot);
        if (!buffer) {
            *available = 0;
            return false;
        }
        reader->buffer = buffer;
    } else if (word == wire_head(WIRE_WRAP, IN_SLOT)) {
        reader->buffer = NULL;
    } else if (word != wire_head(WIRE_WRAP, IN_SAME_PLACE)) {
        return false;
    }
    return true;
}

const void *ring_peek(struct ring_reader *reader, size_t *available)
{
    for (;;) {
        check_reader(reader);
        uint64_t offset = reader->position % WIRE_BUFFER_BYTES,
                 to_wrap = WIRE_BUFFER_BYTES - offset;
        uint64_t written = MIN(reader->end - reader->position, to_wrap);
        uint64_t capacity = reader->buffer ? WIRE_BUFFER_BYTES : RING_SMALL_BYTES;
        *available = written;
        if (offset >= capacity)
            return NULL;
        *available = MIN(written, capacity - offset);
        const uint8_t *bytes = reader->buffer ? reader->buffer : reader->ring->bytes;
        const uint64_t *event = (const uint64_t *)(bytes + offset);
        if (written < to_wrap || (uint8_t)*event != WIRE_WRAP)
            return *available >= sizeof(struct wire_event) ? event : NULL;
        if (!follow_wrap(reader, *event, available))
            return NULL;
        reader->position += to_wrap;
    }
}

void ring_release(struct ring_reader *reader)
{
    struct wire_ring *ring = reader->ring;
    check_reader(reader);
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
    reader->position = reader->end = reader->ring->head & -(uint64_t)8;
    ring_release(reader);
}
