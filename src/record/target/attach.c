#include "record/target/attach.h"

#include "os/signals.h"
#include "record/common/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { REAPING_MS = 200 };

static sigset_t signals_taken(void)
{
    return SIGNAL_SET(SIGINT, SIGTERM, SIGHUP, SIGCONT);
}

void attach_prepare(void)
{
    sigset_t signals = signals_taken();
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

/* Returns whether the recording goes on. */
static bool handle_signal(int signals, struct control *control)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return true;
    if (control_is_wake(&info)) {
        if (control)
            control_answer_waiting(control);
        raise(SIGSTOP);
    }
    return info.ssi_signo == SIGCONT;
}

bool attach_wait(int pidfd, struct channel *channel, pid_t only_pid, struct control *control,
                 uint64_t deadline_ns)
{
    sigset_t taken = signals_taken();
    int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd events[] = {
        {pidfd, POLLIN, 0}, {channel->listener, POLLIN, 0}, {signals, POLLIN, 0}};
    while (!events[0].revents && !(events[1].revents & POLLHUP) &&
           milliseconds_until(deadline_ns) && handle_signal(signals, control)) {
        poll(events, 3, milliseconds_until(deadline_ns));
        if (events[1].revents)
            channel_admit(channel, only_pid);
    }
    close(signals);
    return events[0].revents;
}

/* The first version of struct pidfd_info, which older headers lack. */
struct process_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};

#define GET_PROCESS_FACTS _IOWR(0xff, 11, struct process_facts)
enum { FACT_OF_EXIT = 1 << 3 };

bool attach_read_status(int pidfd, int *wait_status)
{
    poll(&(struct pollfd){pidfd, 0, 0}, 1, REAPING_MS); /* for POLLHUP */
    struct process_facts facts = {.mask = FACT_OF_EXIT};
    bool is_known = ioctl(pidfd, GET_PROCESS_FACTS, &facts) == 0 && facts.mask & FACT_OF_EXIT;
    *wait_status = facts.wait_status;
    return is_known;
}
