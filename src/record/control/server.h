/* The thread that answers `cairn snapshot`, `cairn watch` and `cairn mark`. It never waits for a
 * client. Only the recorder's own user and root are served. */
#pragma once

#include "base/error.h"
#include "record/collector/recording.h"

#include <sys/signalfd.h>

struct control;

/* `target` is as in protocol.h. Clients wait until control_start. NULL on failure. */
struct control *control_open(uint32_t target, struct error *error);

void control_start(struct control *control, struct recording *recording, bool follows_children);

/* Whether a signal is a client's call to a stopped recorder. */
bool control_is_wake(const struct signalfd_siginfo *info);

/* Returns once every request sent so far has its answer. From any thread. */
void control_answer_waiting(struct control *control);

/* Waits for a snapshot that is being made. Leaves NULL, and does nothing if it finds that. */
void control_close(struct control **closed);
