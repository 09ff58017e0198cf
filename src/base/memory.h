/* Allocation for the tool. These never return NULL: running out of memory ends the tool with one
 * line and status 125, unless memory_last_resort is set. */
#pragma once

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void *xmalloc(size_t size) __attribute__((returns_nonnull, malloc));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull, malloc));
char *xasprintf(const char *format, ...) __attribute__((returns_nonnull, format(printf, 1, 2)));
char *xvasprintf(const char *format, va_list arguments)
    __attribute__((returns_nonnull, format(printf, 1, 0)));

/* Unless NULL, the thread that runs out of memory calls this, which should end the process. */
extern void (*_Atomic memory_last_resort)(void);

/* For the results of libraries that allocate. */
void *check_allocation(void *block) __attribute__((returns_nonnull));

/* Where memory is limited, the recorder must stop while it still has enough to save the profile.
 * That amount is the headroom. Every function below may be called from any thread. */

/* From now on allocations are held against the headroom. Forgets an earlier shortage. `measure`
 * gives the bytes that can still be had. It must take none itself, or other threads would find them
 * missing. */
void headroom_watch(uint64_t (*measure)(void));

/* Raises the headroom, or lowers it again. */
void headroom_add(ptrdiff_t bytes);

/* Whether the system would give this much memory now; the second, beyond the headroom. Both are
 * true unless the headroom is watched. */
bool headroom_can_get(size_t bytes);
bool headroom_can_spare(size_t bytes);

/* Call before taking memory. It notices a shortage within a few hundred KiB. */
void headroom_expect(size_t bytes);

/* Runs work that the recording can do without. If that would use up the headroom, it is abandoned
 * at that allocation and the result is false. So it must hold no lock while it allocates, and what
 * it was changing must not be used again. */
bool headroom_try(void (*work)(void *context), void *context);

/* For an allocation that has failed. It returns only outside headroom_try. */
void headroom_abandon_work(void);

/* Set once the headroom has been touched, or memory has been refused. */
extern _Atomic bool headroom_is_short;
