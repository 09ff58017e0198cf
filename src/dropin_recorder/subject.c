#include "dropin_recorder/subject.h"

#include "base/thread.h"
#include "record/system/procfs.h"

#include <poll.h>
#include <unistd.h>

/* Without a descriptor, the end shows only once the parent has reaped the process. */
enum { LOOK_MS = 100 };

static void *run(void *argument)
{
    struct subject *subject = argument;
    struct pollfd end = {subject->pidfd, POLLIN, 0};
    while (end.fd >= 0 ? poll(&end, 1, -1) <= 0 : procfs_start_ticks((pid_t)subject->pid) != 0)
        poll(NULL, 0, LOOK_MS);
    subject->has_ended = true;
    mailbox_ring(subject->mailbox);
    return NULL;
}

void subject_watch(struct subject *subject, struct mailbox *mailbox)
{
    uint32_t pid = mailbox->pid;
    *subject = (struct subject){mailbox, pid, (int)syscall(SYS_pidfd_open, pid, 0),
                                .command = {procfs_command((pid_t)pid)}};
    pthread_detach(start_thread("cairn-watcher", run, subject));
}

uint64_t subject_cpu_ns(const struct subject *subject)
{
    clockid_t clock;
    struct timespec used;
    return clock_getcpuclockid((pid_t)subject->pid, &clock) == 0 && clock_gettime(clock, &used) == 0
               ? nanoseconds_of(used)
               : 0;
}

bool subject_is_same_user(const struct subject *subject)
{
    uint32_t inner_pid;
    uid_t owner = (uid_t)-1;
    procfs_identity((pid_t)subject->pid, &inner_pid, &owner);
    return owner == geteuid();
}
