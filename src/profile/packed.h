/* Packs a repeated field of a protobuf message straight from its source. protobuf-c would need each
 * number widened into a copy and then go over it twice, and a profile has millions. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

struct packed {
    uint8_t *start, *at;
    uint32_t tag;
    bool is_zigzag;
};

/* With room for `most` numbers. `name` is one of the message's fields, and holds varints. */
struct packed packed_begin(const ProtobufCMessage *message, const char *name, size_t most);

static inline void packed_add(struct packed *packed, uint64_t value)
{
    if (packed->is_zigzag)
        value = value << 1 ^ -(value >> 63);
    for (; value >= 0x80; value >>= 7)
        *packed->at++ = (uint8_t)(value | 0x80);
    *packed->at++ = (uint8_t)value;
}

/* Makes it one of the message's unknown fields, which protobuf-c writes as they are. Their array
 * must have room. Returns a block to free once the message has been written. */
void *packed_end(struct packed packed, ProtobufCMessage *message);
