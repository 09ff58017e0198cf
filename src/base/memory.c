#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *check_allocation(void *block)
{
    if (!block) {
        fputs("cairn: out of memory\n", stderr);
        _exit(125);
    }
    return block;
}

void *xmalloc(size_t size)
{
    return check_allocation(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return check_allocation(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return check_allocation(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return check_allocation(strdup(text));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    return check_allocation(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
