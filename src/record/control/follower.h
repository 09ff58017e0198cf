/* A thread that takes snapshots of another process's recording, one after another. It rests many
 * times as long as they take, so that they never burden the recorded program. */
#pragma once

#include "record/control/client.h"

/* A snapshot, as a file and as read from that. */
struct taken_snapshot {
    struct remote_snapshot file;
    struct profile profile;
};

enum follower_state {
    FOLLOWER_RUNNING,
    FOLLOWER_SUSPENDED, /* the recorder is stopped, so nothing changes */
    FOLLOWER_FAILING,   /* it goes on trying */
    FOLLOWER_ENDED,
};

struct follower_news {
    enum follower_state state;
    uint64_t period_ns;
    struct error error;           /* while failing */
    struct taken_snapshot *taken; /* the latest, which the caller frees; NULL if none is new */
};

struct follower;

/* The first snapshot comes after `interval_ns`, which is also the shortest rest. */
struct follower *follower_start(const struct remote *remote, uint64_t interval_ns);

struct follower_news follower_read(struct follower *follower);

/* While it is paused it only looks for the recording's end. */
void follower_pause(struct follower *follower, bool is_paused);

/* Waits for a snapshot that is under way. */
void follower_stop(struct follower *follower);

/* NULL on failure. */
struct taken_snapshot *taken_snapshot_take(const struct remote *remote, struct error *error);
void taken_snapshot_free(struct taken_snapshot *taken); /* which may be NULL */
