/* The fields of a protobuf message, left where they are. protobuf-c would widen each packed number
 * into a copy first, and a profile has millions: that took a third of the time of `cairn report`.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#include <protobuf-c/protobuf-c.h>

/* The content of each occurrence of a field. */
typedef VEC(struct cursor) occurrences;

struct parts {
    const ProtobufCMessageDescriptor *descriptor; /* its numbers must all be varints */
    occurrences *by_field;
    VEC(uint8_t *) joined;
};

/* False if the message is malformed. Free the parts either way. Unknown fields are passed over. */
bool parts_split(struct parts *parts, const ProtobufCMessageDescriptor *descriptor,
                 struct cursor message);
void parts_free(struct parts *parts);

/* Whether the message, or any within it, has a field that its descriptor lacks. */
bool message_has_unknown(const ProtobufCMessageDescriptor *descriptor, struct cursor message,
                         bool (*is_reserved)(const ProtobufCMessageDescriptor *, uint32_t number));

/* These take the name of one of the descriptor's fields. */

const occurrences *parts_each(const struct parts *parts, const char *name);

/* An inner message; empty if it is absent. */
struct cursor parts_message(struct parts *parts, const char *name);

/* 0 if it is absent. */
uint64_t parts_number(const struct parts *parts, const char *name);

struct numbers {
    const uint8_t *at;
    size_t count; /* at the start */
    bool is_zigzag;
};

/* A repeated field. It lasts as long as the parts. */
struct numbers parts_numbers(struct parts *parts, const char *name);

/* At most `count` times. */
static inline uint64_t numbers_next(struct numbers *numbers)
{
    uint64_t value = *numbers->at++;
    if (value >= 0x80) {
        value &= 0x7f;
        for (uint64_t shift = 7, byte = 0x80; byte >= 0x80; shift += 7)
            value |= ((byte = *numbers->at++) & 0x7f) << (shift & 63);
    }
    return numbers->is_zigzag ? (value >> 1) ^ -(value & 1) : value;
}
