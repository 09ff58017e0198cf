#include "base/memory.h"

#include <setjmp.h>
#include <sys/mman.h>

enum { LEAST_HEADROOM = 3 << 20, BYTES_PER_CHECK = 128 << 10 };

_Atomic bool headroom_is_short;
static _Atomic bool is_watched;
static _Atomic size_t headroom = LEAST_HEADROOM;

static _Thread_local size_t unchecked_bytes;
static _Thread_local jmp_buf *way_out; /* of headroom_try */

void headroom_watch(void)
{
    is_watched = true;
    headroom_is_short = false;
}

void headroom_add(ptrdiff_t bytes)
{
    headroom += (size_t)bytes;
}

bool headroom_can_get(size_t bytes)
{
    if (!is_watched || !bytes)
        return true;
    void *probe = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

bool headroom_can_spare(size_t bytes)
{
    return headroom_can_get(bytes + headroom);
}

void headroom_expect(size_t bytes)
{
    if (!is_watched || (unchecked_bytes += bytes) < BYTES_PER_CHECK)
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
