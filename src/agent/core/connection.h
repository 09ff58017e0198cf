/* The agent's way to its recorder. */
#pragma once

#include "agent/core/views.h"
#include "wire/environment.h"
#include "wire/ticket.h"

extern HIDDEN struct connection {
    struct wire_control *control; /* NULL before the first join; it stays readable for good */
    struct views *views;          /* which hold that */
    bool is_open;
    struct injection injection; /* for the programs that this one runs; or NULLs */
} connection;

/* Connects, and keeps no descriptor. Gives this process's pid in the recorder's namespace. */
bool connection_open(const struct wire_ticket *given, uint32_t *outer_pid);

/* Whether the latest connection was made with a ticket to that recording. */
bool connection_has_ticket(const struct wire_ticket *given);

/* Lets go of the recorder's file, once recording has stopped. */
void connection_close(void);

/* After that, and a moment's wait: unmaps the rings, unless a thread is still writing to one. */
bool connection_release_rings(void);

/* Makes the programs that this one runs preload the agent, with this ticket. */
void connection_pass_on(const struct wire_ticket *given);

/* Asks again for that pid, after a fork into another PID namespace. 0 if there is no way to. */
uint32_t connection_find_outer_pid(void);

/* Hands what is now known of the seccomp filters down to those programs. */
void connection_pass_filters_on(void);

static inline void connection_add_gap(enum wire_gap gap)
{
    connection.control->gaps |= 1u << gap;
}

static inline void connection_lose_event(enum wire_gap gap)
{
    connection_add_gap(gap);
    connection.control->lost_events++;
}
