/* Stands in for what qemu-user lacks: mremap with an old size of 0, and
 * MADV_WIPEONFORK. Unlike those, it keeps a descriptor and needs the fork handlers to run. */
#include "wire/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

enum { WRITABLE = PROT_READ | PROT_WRITE, FRESH = MAP_PRIVATE | MAP_ANONYMOUS };
enum { FAR_DESCRIPTOR = 900, MAX_WIPED = 4 };

static long shared_file, control;

/* The thread's latest view of the shared file. The next starts in that, or at the control block. */
static _Thread_local struct {
    long address, offset;
} view;

static long map_again(long address, long size)
{
    view.offset = address == control ? 0 : view.offset + address - view.address;
    view.address = system_call(SYS_mmap, 0, size, WRITABLE, MAP_SHARED, shared_file, view.offset);
    return view.address;
}

static struct {
    long address, size;
} wiped[MAX_WIPED];
static int wiped_count;

static void wipe(void)
{
    for (int i = 0; i < wiped_count; i++)
        SYSTEM_CALL(SYS_mmap, wiped[i].address, wiped[i].size, WRITABLE, FRESH | MAP_FIXED, -1, 0);
}

static long wipe_on_fork(long address, long size)
{
    if (wiped_count == MAX_WIPED || (!wiped_count && pthread_atfork(NULL, NULL, wipe) != 0))
        return -1;
    wiped[wiped_count].address = address;
    wiped[wiped_count++].size = size;
    return 0;
}

long emulated_call(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_mmap && (d & ~MAP_FIXED) == MAP_SHARED && f == 0) {
        shared_file = SYSTEM_CALL(SYS_fcntl, e, F_DUPFD_CLOEXEC, FAR_DESCRIPTOR);
        return control = system_call(number, a, b, c, d, e, f);
    }
    if (number == SYS_mremap && b == 0)
        return map_again(a, c);
    if (number == SYS_madvise && c == MADV_WIPEONFORK)
        return wipe_on_fork(a, b);
    return system_call(number, a, b, c, d, e, f);
}
