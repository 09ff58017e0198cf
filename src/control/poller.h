/* A thread that takes snapshots of another process's recording, one after another. It rests many
 * times as long as they take, so that they never burden the recorded program. */
#pragma once

#include "control/client.h"

/* A snapshot, as a file and as read from that. */
struct taken_snapshot {
    struct remote_snapshot file;
    struct profile profile;
};

enum poller_state {
    POLLER_RUNNING,
    POLLER_SUSPENDED, /* the recorder is stopped, so nothing changes */
    POLLER_FAILING,   /* it goes on trying */
    POLLER_ENDED,
};

struct poller_news {
    enum poller_state state;
    uint64_t period_ns;
    struct error error;           /* while failing */
    struct taken_snapshot *taken; /* the latest, which the caller frees; NULL if none is new */
};

struct poller;

/* The first snapshot comes after `interval_ns`, which is also the shortest rest. */
struct poller *poller_start(const struct remote *remote, uint64_t interval_ns);

struct poller_news poller_read(struct poller *poller);

/* While it is paused it only looks for the recording's end. */
void poller_pause(struct poller *poller, bool is_paused);

/* Waits for a snapshot that is under way. */
void poller_stop(struct poller *poller);

/* NULL on failure. */
struct taken_snapshot *taken_snapshot_take(const struct remote *remote, struct error *error);
void taken_snapshot_free(struct taken_snapshot *taken); /* which may be NULL */
