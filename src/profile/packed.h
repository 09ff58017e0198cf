/* Packs a repeated field of a protobuf message straight from its source. protobuf-c would need each
 * number widened into a copy and then go over it twice, and a profile has millions. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

enum { PACKED_NUMBER_BYTES = 10 }; /* at most */

struct packed {
    uint8_t *start; /* of a block to free. The numbers follow room for one more, their length */
    uint8_t *at, *end;
    bool is_zigzag;
};

/* With room for `most` numbers. */
struct packed packed_new(size_t most, bool is_zigzag);

/* The same for `name`, which is one of the message's fields and holds varints. */
struct packed packed_begin(const ProtobufCMessage *message, const char *name, size_t most);

static inline void packed_add(struct packed *packed, uint64_t value)
{
    uint8_t *at = packed->at;
    if (packed->is_zigzag)
        value = value << 1 ^ -(value >> 63);
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    packed->at = at;
}

void packed_grow(struct packed *packed);

/* Makes room as needed. */
static inline void packed_append(struct packed *packed, uint64_t value)
{
    if (packed->end - packed->at < PACKED_NUMBER_BYTES)
        packed_grow(packed);
    packed_add(packed, value);
}

/* Makes it one of the message's unknown fields, which protobuf-c writes as they are. Their array
 * must have room, and the block must last until the message has been written. */
void packed_attach(struct packed packed, ProtobufCMessage *message, const char *name);

/* The same, after giving back the room that is left. Returns the block. */
void *packed_end(struct packed packed, ProtobufCMessage *message, const char *name);
