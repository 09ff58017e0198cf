#pragma once

#include <stdint.h>

#define PROCESSOR_NAME "x86-64"
#define PROCESSOR_ELF_MACHINE EM_X86_64
#define PROCESSOR_AUDIT_ARCH AUDIT_ARCH_X86_64
#define COUNTER_CLOCK_SOURCE "tsc"

enum { LARGEST_PAGE = 4096 };

static inline uint64_t counter_unordered(void)
{
    return __builtin_ia32_rdtsc();
}

static inline void counter_barrier(void)
{
    __asm__ volatile("lfence" ::: "memory"); /* the built-in needs vector registers */
}

static inline uint64_t counter_ordered(void)
{
    counter_barrier();
    return __builtin_ia32_rdtsc();
}

/* The compiler's own would only read, unless it is told of a newer processor. Older ones ignore
 * this. */
static inline void prefetch_to_write(const void *address)
{
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

static inline long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}
