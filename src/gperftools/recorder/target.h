/* The process that is being profiled. */
#pragma once

#include "wire/mailbox.h"

struct target {
    struct mailbox *mailbox;
    uint32_t pid;
    int pidfd; /* or -1 */
    char *command[2];
    bool is_watched; /* false if there was no thread for that */
};

/* Starts a thread that rings the mailbox's bell when the process ends, and at a SIGIO, which must
 * be blocked. */
void target_watch(struct target *target, struct mailbox *mailbox);

/* True by the time that its parent can know. */
bool target_has_ended(const struct target *target);

/* By the kernel's count; 0 once the process is gone. */
uint64_t target_cpu_ns(const struct target *target);

/* False once it has given up the recorder's user, whose files it may then not name. */
bool target_is_same_user(const struct target *target);
