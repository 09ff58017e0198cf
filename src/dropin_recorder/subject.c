#include "dropin_recorder/subject.h"

#include "base/memory.h"
#include "base/thread.h"
#include "record/system/procfs.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Without a descriptor, the end shows only once the parent has reaped the process. */
enum { LOOK_MS = 100 };

bool subject_has_ended(const struct subject *subject)
{
    return subject->pidfd >= 0 ? poll(&(struct pollfd){subject->pidfd, POLLIN, 0}, 1, 0) > 0
                               : procfs_start_ticks((pid_t)subject->pid) == 0;
}

static void *run(void *argument)
{
    const struct subject *subject = argument;
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGIO);
    int signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    struct pollfd sources[] = {{subject->pidfd, POLLIN, 0}, {signals, POLLIN, 0}};
    while (!subject_has_ended(subject)) {
        poll(sources, COUNT_OF(sources), subject->pidfd >= 0 ? -1 : LOOK_MS);
        struct signalfd_siginfo unread;
        if (read(signals, &unread, sizeof unread) > 0)
            mailbox_ring(subject->mailbox);
    }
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
