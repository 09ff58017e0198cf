#pragma once

#include <stdint.h>

#define PROCESSOR_NAME "AArch64"
#define PROCESSOR_ELF_MACHINE EM_AARCH64
#define PROCESSOR_AUDIT_ARCH AUDIT_ARCH_AARCH64
#define COUNTER_CLOCK_SOURCE "arch_sys_counter"

enum { LARGEST_PAGE = 64 << 10 };

static inline uint64_t counter_unordered(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline void counter_barrier(void)
{
    __asm__ volatile("isb" ::: "memory");
}

/* The counter is no memory, so acquiring and releasing do not order it. */
static inline uint64_t counter_ordered(void)
{
    __asm__ volatile("dsb ishld\nisb" ::: "memory");
    uint64_t ticks = counter_unordered();
    counter_barrier();
    return ticks;
}

static inline void prefetch_to_write(const void *address)
{
    __builtin_prefetch(address, 1);
}

static inline long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}
