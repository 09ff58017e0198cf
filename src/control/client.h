/* Asks a running recorder for a snapshot or a mark. */
#pragma once

#include "control/protocol.h"
#include "control/remote.h"
#include "profile/profile.h"

struct remote_snapshot {
    int file; /* a whole .cairn file, in memory */
    struct control_answer answer;
};

/* `name` has up to CONTROL_MAX_MARK bytes. */
bool remote_mark(const struct remote *remote, const char *name, struct error *error);

/* On success, close the snapshot. */
bool remote_snapshot(const struct remote *remote, enum control_request_kind kind,
                     struct remote_snapshot *snapshot, struct error *error);

/* As profile_read. */
bool remote_snapshot_read(const struct remote_snapshot *snapshot, struct profile *profile,
                          struct error *error);

/* The first NAME.PID.snapshot-N.cairn that is not in the current folder. The caller frees it. */
char *remote_snapshot_path(const struct remote_snapshot *snapshot);

bool remote_snapshot_save(const struct remote_snapshot *snapshot, const char *path,
                          struct error *error);

void remote_snapshot_close(struct remote_snapshot *snapshot);
