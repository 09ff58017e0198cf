/* How `cairn record -p` talks to the agent in a running process. It borrows a thread there to call
 * the library's ELF entry point, with a request and a socket on which the agent sends its answer.
 */
#pragma once

#include "wire/ticket.h"

#include <signal.h>

/* The loader remembers the name by which it opened a library. No program spells its own so. */
#define ATTACH_PATH_START "/proc/thread-self/fd//"

/* Those that the agent's timers may use, with a bit for each. */
#define ATTACH_TIMER_SIGNALS ((uint64_t)1 << (SIGURG - 1) | (uint64_t)1 << (60 - 1))

enum attach_step { ATTACH_LOAD, ATTACH_JOIN, ATTACH_LEAVE };

struct attach_request {
    uint64_t signal_mask; /* that the thread gets back, and that the agent may change */
    uint32_t step;
    struct wire_ticket ticket;
    char agent_path[1024]; /* for the programs that the process runs */
    char command[2048];    /* a server may have overwritten its arguments */
};

enum attach_answer {
    ATTACH_DONE,
    ATTACH_TRY_AGAIN,
    ATTACH_RECORDED_ALREADY,
    ATTACH_SANDBOXED,
    ATTACH_NOT_CONNECTED,
};
