/* Reads DWARF's encodings within bounds. An overrun gives zeros, ends the input and is remembered.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns a cursor for them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        cursor_fail(cursor);
        return *cursor;
    }
    cursor->at += size;
    return (struct cursor){cursor->at - size, cursor->at, cursor->failed};
}

_Static_assert(BYTE_ORDER == LITTLE_ENDIAN, "cursor_fixed reads the low byte first");

static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    struct cursor bytes = cursor_take(cursor, size);
    if (!bytes.failed && size <= sizeof value)
        memcpy(&value, bytes.at, size);
    return value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = cursor_fixed(cursor, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline const char *cursor_string(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    cursor_take(cursor, strnlen(text, (size_t)(cursor->end - cursor->at)) + 1);
    return cursor->failed ? "" : text;
}
