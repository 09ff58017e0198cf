/* Makes the joining agent: the ordinary one, in a library that stays idle until the program asks it
 * to join a recording. */
#include "agent/join.h"
#include "agent/process/host.h"
#include "agent/timer/timer_signal.h"

const struct agent_host agent_host = {0};

/* `text` is the value of the ticket's variable. */
EXPORT void join_recording(const char *text);
void join_recording(const char *text)
{
    struct wire_ticket ticket;
    uint64_t mask = signals_block_all();
    if (!ticket_parse(text, &ticket) ||
        agent_join(&ticket, WIRE_ORIGIN_LATE, SOURCE_ALL, &mask) != JOIN_DONE)
        __builtin_trap();
    signals_set_mask(mask);
}

EXPORT void leave_recording(const char *unused);
void leave_recording(const char *unused)
{
    (void)unused;
    uint64_t mask = signals_block_all();
    agent_leave();
    signals_set_mask(mask);
}
