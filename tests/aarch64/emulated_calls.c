/* Stands in for what qemu-user lacks: mremap with an old size of 0, remap_file_pages, and
 * MADV_WIPEONFORK. Unlike those, it keeps a descriptor and needs the fork handlers to run. */
#include "wire/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { WRITABLE = PROT_READ | PROT_WRITE, FRESH = MAP_PRIVATE | MAP_ANONYMOUS };
enum { FAR_DESCRIPTOR = 900, MAX_WIPED = 4 };

static long shared_file;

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
    if (number == SYS_mmap && d == MAP_SHARED)
        shared_file = SYSTEM_CALL(SYS_fcntl, e, F_DUPFD_CLOEXEC, FAR_DESCRIPTOR);
    if (number == SYS_mremap && b == 0)
        return SYSTEM_CALL(SYS_mmap, NULL, c, PROT_NONE, FRESH, -1, 0);
    if (number == SYS_remap_file_pages)
        return SYSTEM_CALL(SYS_mmap, a, b, WRITABLE, MAP_SHARED | MAP_FIXED, shared_file,
                           d * getauxval(AT_PAGESZ)) == a
                   ? 0
                   : -1;
    if (number == SYS_madvise && c == MADV_WIPEONFORK)
        return wipe_on_fork(a, b);
    return system_call(number, a, b, c, d, e, f);
}
