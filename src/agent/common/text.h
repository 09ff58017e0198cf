#pragma once

#include "wire/system.h"

#include <fcntl.h>
#include <string.h>

/* Copies as much as fits before `end`, terminates it, and returns where the terminator is. */
static inline char *text_append(char *out, const char *end, const char *text)
{
    while (*text && out + 1 < end)
        *out++ = *text++;
    *out = '\0';
    return out;
}

#define TEXT_COPY(array, text) text_append(array, (array) + sizeof(array), text)

/* Joins parts, up to a NULL. False if they do not fit. */
static inline bool text_join(char *out, size_t size, const char *const *parts)
{
    const char *end = out + size;
    size_t length = 0;
    for (; *parts; parts++) {
        length += strlen(*parts);
        out = text_append(out, end, *parts);
    }
    return length < size;
}

#define JOIN(array, ...) text_join(array, sizeof(array), (const char *const[]){__VA_ARGS__, NULL})

struct digits {
    char text[24];
};

/* With zeros in front, up to `width`. */
static inline struct digits digits_of(uint64_t number, size_t width)
{
    size_t length = 1;
    for (uint64_t rest = number; rest /= 10;)
        length++;
    struct digits digits = {0};
    for (size_t i = length < width ? width : length; i--; number /= 10)
        digits.text[i] = (char)('0' + number % 10);
    return digits;
}

/* Terminates the target, which is empty on failure. Returns its length. */
static inline size_t text_read_link(const char *path, char *target, size_t size)
{
    long result = SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, path, target, size - 1);
    size_t length = result > 0 ? (size_t)result : 0;
    target[length] = '\0';
    return length;
}

/* False unless all of the text is a number. */
static inline bool text_parse_number(const char *text, uint64_t *number)
{
    *number = 0;
    do
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *text - '0', number))
            return false;
    while (*++text);
    return true;
}

static inline const char *text_file_name(const char *path)
{
    for (const char *at = path; *at; at++)
        if (*at == '/')
            path = at + 1;
    return path;
}
