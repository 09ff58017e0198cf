/* The recorder's end of the shared file and of the socket through which agents get it. Neither has
 * a name in any file system, so nothing is left behind however the recorder ends. */
#pragma once

#include "base/error.h"
#include "record/common/settings.h"
#include "wire/clock.h"
#include "wire/ring.h"
#include "wire/ticket.h"

struct channel {
    struct wire_ticket ticket;
    struct wire_control *control;
    int file, listener;
    pid_t attached_pid; /* or 0. The listener is in its network namespace */
    uint32_t slot_count;
    /* Mapped on first use, and kept. */
    struct wire_ring *groups[WIRE_MAX_GROUPS];
    uint8_t **buffers; /* by slot */
    /* The start of `control`, as set. The mutex's links change when its holder takes another. */
    char settings[offsetof(struct wire_control, recorder_alive.__data.__list)];
};

/* The calling thread must live as long as the recording: its death tells agents to stop. */
bool channel_open(struct channel *channel, enum wire_clock clock,
                  const struct record_settings *settings, struct error *error);

/* Answers those waiting on `listener`. `only_pid`, unless 0, is the one process to let in. */
void channel_admit(struct channel *channel, pid_t only_pid);

/* Whether the settings in the control block are still as they were set. */
bool channel_is_intact(const struct channel *channel);

/* NULL if it cannot be mapped. */
struct wire_ring *channel_ring(struct channel *channel, uint32_t slot);

struct ring_buffer_source channel_buffer_source(struct channel *channel, uint32_t slot);

/* Of the shared file. */
uint64_t channel_size(const struct channel *channel);

/* Like channel_shut, but from any thread. The listener stays open, and polls as POLLHUP. */
void channel_abandon(const struct channel *channel);

/* Tells agents that nothing more will be read, and turns new ones away. */
void channel_shut(struct channel *channel);

void channel_close(struct channel *channel);
