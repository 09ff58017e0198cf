/* A library to preload into a server: from then on, each answer that it writes leaks a block. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LEAKED_BYTES = 1000 };

static void *volatile latest;

static __attribute__((noinline)) void planted_leak(int file)
{
    int type;
    if (getsockopt(file, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0)
        latest = malloc(LEAKED_BYTES);
}

ssize_t write(int file, const void *bytes, size_t size)
{
    planted_leak(file);
    return syscall(SYS_write, file, bytes, size);
}

ssize_t writev(int file, const struct iovec *parts, int count)
{
    planted_leak(file);
    return syscall(SYS_writev, file, parts, count);
}

ssize_t send(int file, const void *bytes, size_t size, int flags)
{
    planted_leak(file);
    return syscall(SYS_sendto, file, bytes, size, flags, NULL, 0);
}
