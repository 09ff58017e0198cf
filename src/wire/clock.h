/* The one clock of a recording, in ticks: the processor's counter where the kernel trusts it, else
 * CLOCK_MONOTONIC in nanoseconds. */
#pragma once

#include "wire/cpu.h"

#include <stdint.h>
#include <time.h>

enum wire_clock { WIRE_CLOCK_COUNTER, WIRE_CLOCK_MONOTONIC };

static inline uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
}
