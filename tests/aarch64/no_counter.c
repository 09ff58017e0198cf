/* Preloaded into the recorder, it hides the kernel's clock source. The recorder then chooses
 * CLOCK_MONOTONIC, which an emulated program shares with it, unlike the processor's counter. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start above
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    return openat(AT_FDCWD, strstr(path, "current_clocksource") ? "" : path, flags, mode);
}
