#include "gperftools/recorder/target.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "os/thread.h"
#include "wire/call_probe.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Without a descriptor, the end shows only once the parent has reaped the process. */
enum { LOOK_MS = 100 };

bool target_has_ended(const struct target *target)
{
    return target->pidfd >= 0 ? poll(&(struct pollfd){target->pidfd, POLLIN, 0}, 1, 0) > 0
                              : procfs_start_ticks((pid_t)target->pid) == 0;
}

static void *run(void *argument)
{
    const struct target *target = argument;
    sigset_t wanted = SIGNAL_SET(SIGIO);
    int signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    struct pollfd sources[] = {{target->pidfd, POLLIN, 0}, {signals, POLLIN, 0}};
    while (!target_has_ended(target)) {
        poll(sources, COUNT_OF(sources), target->pidfd >= 0 ? -1 : LOOK_MS);
        struct signalfd_siginfo unread;
        if (read(signals, &unread, sizeof unread) > 0)
            mailbox_ring(target->mailbox);
    }
    mailbox_ring(target->mailbox);
    return NULL;
}

void target_watch(struct target *target, struct mailbox *mailbox)
{
    uint32_t pid = mailbox->pid;
    *target = (struct target){mailbox, pid, (int)SYSCALL_IF_ALLOWED(SYS_pidfd_open, pid, 0),
                              .command = {procfs_command((pid_t)pid)}};
    pthread_t watcher;
    target->is_watched = !try_start_thread(&watcher, "cairn-watcher", run, target);
    if (target->is_watched)
        pthread_detach(watcher);
}

uint64_t target_cpu_ns(const struct target *target)
{
    clockid_t clock;
    struct timespec used;
    return clock_getcpuclockid((pid_t)target->pid, &clock) == 0 && clock_gettime(clock, &used) == 0
               ? nanoseconds_of(used)
               : 0;
}

bool target_is_same_user(const struct target *target)
{
    uint32_t inner_pid;
    uid_t owner = (uid_t)-1;
    procfs_identity((pid_t)target->pid, &inner_pid, &owner);
    return owner == geteuid();
}
