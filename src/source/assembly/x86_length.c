/* The layout is in Intel's manual, volume 2, chapter 2. */
#include "source/assembly/disassembler.h"

#include "base/cursor.h"

enum { MAX_LENGTH = 15 };
enum { ESCAPE = 0x0f, VEX_2 = 0xc5, VEX_3 = 0xc4, EVEX = 0x62, VZEROUPPER = 0x77 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A, MAP_5 = 5, MAP_6 };

static bool is_among(const char *bytes, uint8_t byte)
{
    return byte && strchr(bytes, byte);
}

static void skip_operands(struct cursor *cursor)
{
    uint8_t modrm = cursor_byte(cursor), mode = modrm >> 6, base = modrm & 7;
    if (mode == 3)
        return;
    if (base == 4)
        base = cursor_byte(cursor) & 7;
    cursor_skip(cursor, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* Steps to the opcode, and gives its map; or 0. */
static unsigned read_map(struct cursor *cursor)
{
    uint8_t first;
    do
        first = cursor_byte(cursor);
    while (is_among("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", first) || first >> 4 == 4);
    switch (first) {
    case VEX_2:
        cursor_skip(cursor, 1);
        return MAP_0F;
    case VEX_3:
        return cursor_unsigned(cursor, 2) & 0x1f;
    case EVEX:
        return cursor_unsigned(cursor, 3) & 7;
    case ESCAPE:
        if (cursor_skip_if(cursor, "\x38"))
            return MAP_0F38;
        if (cursor_skip_if(cursor, "\x3a"))
            return MAP_0F3A;
        /* The old map is irregular. Its additions are in these groups, and ud0 and ud1. */
        return cursor->at < cursor->end &&
               is_among("\x01\x0d\x18\x1a\x1b\x1c\x1e\xae\xb9\xc7\xff", *cursor->at);
    default:
        return 0;
    }
}

size_t x86_extension_length(struct bytes code)
{
    struct cursor cursor = {code.data,
                            code.data + (code.size < MAX_LENGTH ? code.size : MAX_LENGTH), false};
    unsigned map = read_map(&cursor);
    if (!map || (map > MAP_0F3A && map != MAP_5 && map != MAP_6))
        return 0;
    uint8_t opcode = cursor_byte(&cursor);
    if (map != MAP_0F || opcode != VZEROUPPER)
        skip_operands(&cursor);
    if (map == MAP_0F3A || (map == MAP_0F && is_among("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", opcode)))
        cursor_skip(&cursor, 1);
    return cursor.failed ? 0 : (size_t)(cursor.at - code.data);
}
