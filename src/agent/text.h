#pragma once

#include <stddef.h>

/* Copies as much as fits before `end`, terminates it, and returns where the terminator is. */
static inline char *text_append(char *out, const char *end, const char *text)
{
    while (*text && out + 1 < end)
        *out++ = *text++;
    *out = '\0';
    return out;
}

#define TEXT_COPY(array, text) text_append(array, (array) + sizeof(array), text)

static inline char *text_append_number(char *out, const char *end, unsigned long number)
{
    char digits[24], *first = digits + sizeof digits - 1;
    *first = '\0';
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return text_append(out, end, first);
}

static inline const char *text_file_name(const char *path)
{
    for (const char *at = path; *at; at++)
        if (*at == '/')
            path = at + 1;
    return path;
}
