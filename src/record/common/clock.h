/* The recording's clock (wire/clock.h), and how long its ticks are. */
#pragma once

#include "os/time.h"
#include "wire/clock.h"

struct clock {
    enum wire_clock kind;
    uint64_t start_ticks, start_ns, start_unix_ns;
    double ns_per_tick;
};

/* Uses the processor's counter if the kernel does, which tells that all CPUs agree on it. */
void clock_start(struct clock *clock);

/* Ticks, read after every earlier load and before every later one. */
uint64_t clock_now(const struct clock *clock);

/* Measures the tick over all the time since the start. */
void clock_calibrate(struct clock *clock);

static inline uint64_t clock_to_ns(const struct clock *clock, uint64_t ticks)
{
    return (uint64_t)((double)ticks * clock->ns_per_tick);
}
