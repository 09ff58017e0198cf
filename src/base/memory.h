/* Allocation for the tool. These never return NULL: running out of memory ends the tool with one
 * line and status 125, which a profiled program survives. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void *xmalloc(size_t size) __attribute__((returns_nonnull, malloc));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull, malloc));
char *xasprintf(const char *format, ...) __attribute__((returns_nonnull, format(printf, 1, 2)));
char *xvasprintf(const char *format, va_list arguments)
    __attribute__((returns_nonnull, format(printf, 1, 0)));

/* For the results of libraries that allocate. */
void *check_allocation(void *block) __attribute__((returns_nonnull));
