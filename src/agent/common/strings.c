/* The agent's own string functions. Those of libc may be replaced by the program or by a sanitizer
 * that has not started yet. None of these is on the event path. */
#include "agent/common/agent.h"

HIDDEN void *memmove(void *to, const void *from, size_t size)
{
    unsigned char *out = to;
    const unsigned char *in = from;
    if (out < in)
        for (size_t i = 0; i < size; i++)
            out[i] = in[i];
    else
        while (size--)
            out[size] = in[size];
    return to;
}

HIDDEN void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    return memmove(to, from, size);
}

HIDDEN void *memset(void *to, int byte, size_t size)
{
    for (unsigned char *out = to; size--;)
        *out++ = (unsigned char)byte;
    return to;
}

HIDDEN void *memchr(const void *bytes, int wanted, size_t size)
{
    for (const unsigned char *at = bytes; size--; at++)
        if (*at == (unsigned char)wanted)
            return (void *)at;
    return NULL;
}

HIDDEN int memcmp(const void *left, const void *right, size_t size)
{
    for (const unsigned char *a = left, *b = right; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

HIDDEN size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

HIDDEN int strncmp(const char *left, const char *right, size_t limit)
{
    for (; limit && *left && *left == *right; limit--)
        left++, right++;
    return limit ? (unsigned char)*left - (unsigned char)*right : 0;
}

HIDDEN int strcmp(const char *left, const char *right)
{
    return strncmp(left, right, SIZE_MAX);
}

HIDDEN char *stpcpy(char *restrict to, const char *restrict from)
{
    while ((*to = *from++))
        to++;
    return to;
}

HIDDEN char *strcpy(char *restrict to, const char *restrict from)
{
    stpcpy(to, from);
    return to;
}
