#pragma once

#include "base/timespec.h"

/* 0 if the clock cannot be read. */
uint64_t clock_read_ns(clockid_t clock);
uint64_t monotonic_ns(void);

/* The caller's CPU time. Budgets go by this, so that waiting for a CPU does not use them up. */
uint64_t thread_cpu_ns(void);

void sleep_for(uint64_t nanoseconds);

/* A timeout for poll, rounded up. A deadline of 0 is none. */
int milliseconds_until(uint64_t deadline_ns);
