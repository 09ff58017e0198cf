/* Bounded reading of binary data. A read past the end gives 0 and sets `failed`, which stays.
 * It is all inline and allocates nothing, so the agent can use it too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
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

static inline const uint8_t *cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > (size_t)(cursor->end - cursor->at)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_skip(cursor, size);
    if (bytes && size <= sizeof value)
        memcpy(&value, bytes, size);
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    unsigned unused_bits = 64 - 8 * (unsigned)size;
    return (int64_t)(cursor_unsigned(cursor, size) << unused_bits) >> unused_bits;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, shift = 0, byte;
    do {
        byte = cursor_byte(cursor);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* Splits off the next `size` bytes. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_skip(cursor, size);
    return (struct cursor){bytes ? bytes : cursor->at, cursor->at, cursor->failed};
}

static inline const char *cursor_string(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    cursor_skip(cursor, strnlen(text, (size_t)(cursor->end - cursor->at)) + 1);
    return cursor->failed ? "" : text;
}

/* Skips the bytes of a text, without its terminator, if they come next. */
static inline bool cursor_skip_if(struct cursor *cursor, const char *bytes)
{
    const uint8_t *at = cursor->at;
    for (; *bytes; bytes++, at++)
        if (at == cursor->end || *at != (uint8_t)*bytes)
            return false;
    cursor->at = at;
    return true;
}
