#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

/* It is the third number of the agent's ticket. */
static inline pid_t recorder_pid(void)
{
    const char *ticket = getenv("CAIRN_RECORDING");
    char digits[17];
    if (!ticket || sscanf(ticket, "%*32s%16s", digits) != 1)
        abort();
    return (pid_t)strtol(digits, NULL, 16);
}
