#pragma once

#include "wire/system.h"

#include <errno.h>

enum { SMALLEST_PAGE = 4096 };

/* Whether 8 bytes can be read. The kernel copies the mask before it rejects the operation. */
static inline bool probe_is_readable(uintptr_t address)
{
    return SYSTEM_CALL(SYS_rt_sigprocmask, -1, address, NULL, 8) == -EINVAL;
}
