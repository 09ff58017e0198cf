/* The process that is being profiled. */
#pragma once

#include "wire/mailbox.h"

struct subject {
    struct mailbox *mailbox;
    uint32_t pid;
    int pidfd; /* or -1 */
    char *command[2];
};

/* Starts a thread that rings the mailbox's bell when the process ends, and at a SIGIO, which must
 * be blocked. */
void subject_watch(struct subject *subject, struct mailbox *mailbox);

/* True by the time that its parent can know. */
bool subject_has_ended(const struct subject *subject);

/* By the kernel's count; 0 once the process is gone. */
uint64_t subject_cpu_ns(const struct subject *subject);

/* False once it has given up the recorder's user, whose files it may then not name. */
bool subject_is_same_user(const struct subject *subject);
