#include "format/import/common/lines.h"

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

struct lines lines_begin_input(struct input *input)
{
    struct lines lines = lines_begin((struct bytes){input->content.items, input->content.count});
    lines.input = input;
    return lines;
}

/* The end of the next line, or NULL if the rest of the text has none. */
static const uint8_t *find_newline(struct lines *lines)
{
    for (;;) {
        struct bytes rest = lines->rest;
        const uint8_t *newline = rest.size ? memchr(rest.data, lines->ending, rest.size) : NULL;
        struct input *input = lines->input;
        if (newline || !input)
            return newline;
        bool ok = input_advance(input, rest.size, &lines->failure);
        lines->rest = (struct bytes){input->content.items, input->content.count};
        if (!ok || lines->rest.size == rest.size) {
            lines->input = NULL;
            lines->rest.size = ok && !input->is_cut ? rest.size : 0;
        }
    }
}

char *lines_next(struct lines *lines)
{
    while (!lines->met_zero_byte) {
        const uint8_t *newline = find_newline(lines), *start = lines->rest.data;
        if (!lines->rest.size)
            break;
        lines->is_unended = !newline;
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
    if (*lines->failure.message)
        ok = FAIL(error, "%s", lines->failure.message);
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

static inline bool take_digits(char **at, char *digits, bool is_hex, uint64_t *number)
{
    char *end;
    uint64_t value = 0;
    for (end = digits; is_hex ? isxdigit((uint8_t)*end) : isdigit((uint8_t)*end); end++) {
        int digit = *end <= '9' ? *end - '0' : (*end | ' ') - 'a' + 10;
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

bool take_number(char **at, uint64_t *number)
{
    char *start = skip_spaces(*at);
    bool is_hex = start[0] == '0' && start[1] == 'x';
    return take_digits(at, start + (is_hex ? 2 : 0), is_hex, number);
}

bool take_hex(char **at, uint64_t *number)
{
    return take_digits(at, skip_spaces(*at), true, number);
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
