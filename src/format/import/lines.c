#include "format/import/lines.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

struct lines lines_begin(struct bytes text)
{
    size_t size = strlen(BYTE_ORDER_MARK);
    if (text.size >= size && memcmp(text.data, BYTE_ORDER_MARK, size) == 0)
        text = (struct bytes){text.data + size, text.size - size};
    return (struct lines){.rest = text,
                          .ending = text.size && memchr(text.data, '\n', text.size) ? '\n' : '\r'};
}

char *lines_next(struct lines *lines)
{
    while (lines->rest.size && !lines->met_zero_byte) {
        const uint8_t *start = lines->rest.data,
                      *newline = memchr(start, lines->ending, lines->rest.size);
        size_t length = newline ? (size_t)(newline - start) + 1 : lines->rest.size;
        lines->rest = (struct bytes){start + length, lines->rest.size - length};
        lines->number++;
        while (length && isspace(start[length - 1]))
            length--;
        lines->met_zero_byte = memchr(start, 0, length);
        if (length && !lines->met_zero_byte) {
            VEC_RESERVE(lines->copy, length + 1);
            *(char *)mempcpy(lines->copy.items, start, length) = '\0';
            return lines->copy.items;
        }
    }
    return NULL;
}

char *lines_next_uncommented(struct lines *lines, const char *signs)
{
    char *line;
    while ((line = lines_next(lines)) && strchr(signs, *line))
        ;
    return line;
}

bool lines_end(struct lines *lines, bool ok, struct error *error)
{
    VEC_FREE(lines->copy);
    if (lines->met_zero_byte)
        ok = FAIL(error, "a zero byte in the text, so the file is damaged");
    if (!ok)
        error_add_context(error, "line %zu", lines->number);
    return ok;
}

bool lines_end_trial(struct lines *lines, bool fits)
{
    VEC_FREE(lines->copy);
    return fits && !lines->met_zero_byte;
}

bool take_word(char **at, const char *word)
{
    char *start = skip_spaces(*at);
    size_t length = strlen(word);
    if (strncmp(start, word, length) != 0)
        return false;
    *at = skip_spaces(start + length);
    return true;
}

bool take_number(char **at, uint64_t *number)
{
    char *digits = skip_spaces(*at), *end;
    bool is_hex = digits[0] == '0' && digits[1] == 'x';
    digits += is_hex ? 2 : 0;
    uint64_t value = 0;
    for (end = digits; is_hex ? isxdigit((uint8_t)*end) : isdigit((uint8_t)*end); end++) {
        int digit = *end <= '9' ? *end - '0' : tolower(*end) - 'a' + 10;
        if (__builtin_mul_overflow(value, is_hex ? 16 : 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    if (end == digits)
        return false;
    *at = skip_spaces(end);
    *number = value;
    return true;
}

bool take_value(char **at, uint64_t *value, struct error *error)
{
    char *start = skip_spaces(*at), *end = start;
    if (!take_number(&end, value) || *value > INT64_MAX)
        return expected(isdigit((uint8_t)*start) ? "a number below 2^63" : "a number", start,
                        error);
    *at = end;
    return true;
}

bool expected(const char *what, const char *at, struct error *error)
{
    enum { SHOWN = 40 };
    if (!at || !*at)
        return FAIL(error, "expected %s, but the %s ends", what, at ? "line" : "file");
    return FAIL(error, "expected %s, not '%.*s%s'", what, SHOWN, at,
                strnlen(at, SHOWN + 1) > SHOWN ? "..." : "");
}
