/* What both ends know of the processor: its name, its counter and how to call the kernel.
 *
 * counter_unordered may be read before earlier instructions finish, so it orders the events of one
 * thread only. counter_ordered is read after earlier loads and before later stores are seen.
 * counter_barrier keeps later loads from running before the clock has been read. */
#pragma once

#if defined(__x86_64__)
#include "wire/x86_64.h"
#elif defined(__aarch64__)
#include "wire/aarch64.h"
#else
#error "Cairn runs on x86-64 and AArch64"
#endif
