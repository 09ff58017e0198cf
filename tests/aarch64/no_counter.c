/* Preloaded into the recorder, it hides the kernel's clock source. The recorder then chooses
 * CLOCK_MONOTONIC, which an emulated program shares with it, unlike the processor's counter. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

FILE *fopen(const char *restrict path, const char *restrict mode)
{
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    return strstr(path, "current_clocksource") ? NULL : real(path, mode);
}
