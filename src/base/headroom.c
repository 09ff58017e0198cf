#include "base/memory.h"

#include <setjmp.h>

enum { LEAST_HEADROOM = 3 << 20, BYTES_PER_CHECK = 128 << 10 };

_Atomic bool headroom_is_short;
static uint64_t (*_Atomic bytes_left)(void); /* NULL unless the headroom is watched */
static _Atomic size_t headroom = LEAST_HEADROOM;

static _Thread_local size_t unchecked_bytes;
static _Thread_local jmp_buf *way_out; /* of headroom_try */

void headroom_watch(uint64_t (*measure)(void))
{
    bytes_left = measure;
    headroom_is_short = false;
}

void headroom_add(ptrdiff_t bytes)
{
    headroom += (size_t)bytes;
}

bool headroom_can_get(size_t bytes)
{
    return !bytes_left || bytes <= bytes_left();
}

bool headroom_can_spare(size_t bytes)
{
    return headroom_can_get(bytes + headroom);
}

void headroom_expect(size_t bytes)
{
    if (!bytes_left || (unchecked_bytes += bytes) < BYTES_PER_CHECK)
        return;
    unchecked_bytes = 0;
    /* Optional work gives way well before the recording would have to. */
    if (headroom_can_spare(way_out ? bytes + LEAST_HEADROOM : bytes))
        return;
    headroom_abandon_work();
    headroom_is_short = true;
}

bool headroom_try(void (*work)(void *context), void *context)
{
    jmp_buf here;
    if (setjmp(here))
        return false;
    way_out = &here;
    work(context);
    way_out = NULL;
    return true;
}

void headroom_abandon_work(void)
{
    jmp_buf *target = way_out;
    way_out = NULL;
    if (target)
        longjmp(*target, 1);
}
