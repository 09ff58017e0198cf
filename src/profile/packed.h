/* Packs a repeated field of a protobuf message straight from its source. protobuf-c would need each
 * number widened into a copy and then go over it twice, and a profile has millions. */
#pragma once

#include <endian.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <string.h>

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

/* Returns the end of the varint. It may write up to PACKED_NUMBER_BYTES. The lengths of the numbers
 * in a column are hard to predict, so only the longest have a loop. */
static inline uint8_t *packed_put(uint8_t *at, uint64_t value)
{
    if (value < 1 << 14) {
        uint64_t is_long = value >= 0x80;
        uint16_t bytes = htole16((uint16_t)(value + (value & 0x3f80) + (is_long << 7)));
        memcpy(at, &bytes, sizeof bytes);
        return at + 1 + is_long;
    }
    if (value >> 56) {
        for (; value >= 0x80; value >>= 7)
            *at++ = (uint8_t)(value | 0x80);
        *at = (uint8_t)value;
        return at + 1;
    }
    value = (value & 0x000000000fffffff) | (value & 0x00fffffff0000000) << 4;
    value = (value & 0x00003fff00003fff) | (value & 0x0fffc0000fffc000) << 2;
    value = (value & 0x007f007f007f007f) | (value & 0x3f803f803f803f80) << 1;
    unsigned last_bit = (63 ^ (unsigned)__builtin_clzll(value)) & ~7u;
    value = htole64(value | (0x8080808080808080 & (((uint64_t)1 << last_bit) - 1)));
    memcpy(at, &value, sizeof value);
    return at + last_bit / 8 + 1;
}

static inline uint64_t packed_zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static inline void packed_add(struct packed *packed, uint64_t value)
{
    packed->at = packed_put(packed->at, packed->is_zigzag ? packed_zigzag(value) : value);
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
