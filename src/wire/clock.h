/* The one clock of a recording, in ticks: the processor's counter where the kernel trusts it, else
 * CLOCK_MONOTONIC in nanoseconds. */
#pragma once

#include "base/timespec.h"
#include "wire/cpu.h"

enum wire_clock { WIRE_CLOCK_COUNTER, WIRE_CLOCK_MONOTONIC };
