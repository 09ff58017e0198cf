/* What the unwinder knows of the processor. */
#pragma once

#if defined(__x86_64__)
#include "unwind/x86_64.h"
#else
#error "Cairn runs on x86-64"
#endif
