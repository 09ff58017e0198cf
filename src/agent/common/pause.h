#pragma once

#include "wire/system.h"

/* For about a millisecond, while another thread or the recorder gets on. */
static inline void pause_briefly(void)
{
    _Atomic uint32_t never = 0;
    futex_wait(&never, 0, 1000000);
}
