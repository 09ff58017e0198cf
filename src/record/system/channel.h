/* The recorder's end of the shared file and of the socket through which agents get it. Neither has
 * a name in any file system, so nothing is left behind however the recorder ends. */
#pragma once

#include "base/error.h"
#include "wire/clock.h"
#include "wire/ring.h"
#include "wire/ticket.h"

struct channel {
    struct wire_ticket ticket;
    struct wire_control *control;
    int file, listener;
    uint32_t slot_count;
    struct wire_ring **rings; /* by slot; mapped on first use and kept */
    /* The start of `control`, as set. The mutex's links change when its holder takes another. */
    char settings[offsetof(struct wire_control, recorder_alive.__data.__list)];
};

/* The calling thread must live as long as the recording: its death tells agents to stop. */
bool channel_open(struct channel *channel, enum wire_clock clock, bool follows_children,
                  struct error *error);

/* Answers those waiting on `listener`. `only_pid`, unless 0, is the one process to let in. */
void channel_admit(struct channel *channel, pid_t only_pid);

/* Call once all settings are in the control block, before any agent starts. */
void channel_seal(struct channel *channel);

/* Whether they are still as they were then. */
bool channel_is_intact(const struct channel *channel);

/* NULL if it cannot be mapped. */
struct wire_ring *channel_ring(struct channel *channel, uint32_t slot);

/* Tells agents that nothing more will be read, and turns new ones away. */
void channel_shut(struct channel *channel);

void channel_close(struct channel *channel);
