#pragma once

#include "base/timespec.h"

/* 0 if the clock cannot be read. */
uint64_t clock_read_ns(clockid_t clock);
uint64_t monotonic_ns(void);

void sleep_for(uint64_t nanoseconds);

/* A timeout for poll, rounded up. A deadline of 0 is none. */
int milliseconds_until(uint64_t deadline_ns);
