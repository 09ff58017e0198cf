#include "base/memory.h"

#include "base/vec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void (*_Atomic memory_last_resort)(void);

void *check_allocation(void *block)
{
    static _Thread_local bool has_run_out;
    if (!block) {
        headroom_abandon_work();
        void (*last_resort)(void) = has_run_out ? NULL : memory_last_resort;
        has_run_out = true;
        if (last_resort)
            last_resort();
        fputs("cairn: out of memory\n", stderr);
        _exit(125);
    }
    return block;
}

void *xmalloc(size_t size)
{
    headroom_expect(size);
    return check_allocation(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    headroom_expect(count * size);
    return check_allocation(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    headroom_expect(count * size);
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

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t doubled = *capacity ? *capacity * 2 : 8;
    *capacity = needed > doubled ? needed : doubled;
    return xreallocarray(items, *capacity, item_size);
}
