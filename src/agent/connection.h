/* The agent's way to its recorder. */
#pragma once

#include "agent/agent.h"
#include "wire/environment.h"
#include "wire/ring.h"
#include "wire/ticket.h"

extern HIDDEN struct connection {
    struct wire_control *control; /* NULL if no recorder took this process */
    struct injection injection;   /* for the programs that this one runs */
} connection;

/* Connects once per exec image, and keeps no descriptor. Returns this process's pid in the
 * recorder's namespace, or 0 if it failed. */
uint32_t connection_open(char *const *environment);

/* Likewise with a ticket that is not for the programs that this one runs. */
uint32_t connection_join(const struct wire_ticket *given);

/* Lets go of the recorder's file, once recording has stopped. */
void connection_leave(void);

/* Asks again for that pid, after a fork into another PID namespace. 0 if there is no way to. */
uint32_t connection_find_outer_pid(void);

/* Maps a new ring and announces it. It needs no descriptor, path or privilege, so it works whatever
 * the program has done to those. `place` is NULL or an inherited ring, which it replaces. */
bool connection_open_ring(struct ring_writer *writer, const struct wire_identity *identity,
                          struct wire_ring *place);

static inline void connection_note_gap(enum wire_gap gap)
{
    connection.control->gaps |= 1u << gap;
}
