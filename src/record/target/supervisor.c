#include "record/target/supervisor.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/time.h"
#include "record/target/front.h"
#include "wire/call_probe.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Descendants often end a moment after the program, and are then not worth a word. */
#define GRACE_NS 500000000u

bool supervisor_prepare(struct supervisor *supervisor, char *last_argument, struct error *error)
{
    *supervisor = (struct supervisor){.signals = -1};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &supervisor->inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &supervisor->inherited.on_child);
    struct relay_inputs *inputs = &supervisor->relay_inputs;
    inputs->last_argument = last_argument;
    if (!front_split(&inputs->job, &inputs->link, error))
        return false;
    supervisor->job = inputs->job;
    process_control(PR_SET_NAME, (uintptr_t) "cairn-recorder");
    process_control(PR_SET_CHILD_SUBREAPER, 1);
    process_control(PR_SET_PDEATHSIG, SIGTERM);
    supervisor->signals = signals_open();
    return supervisor->signals >= 0 || FAIL(error, "cannot watch for signals: %m");
}

pid_t supervisor_fork(struct supervisor *supervisor, const struct channel *channel)
{
    supervisor->relay_inputs.control = channel->control;
    pid_t relay = fork();
    if (relay <= 0)
        return relay;
    supervisor->relay = relay;
    close(supervisor->relay_inputs.link);
    /* In a mere group of its own, it would keep the job's group from ever being orphaned. */
    leave_session();
    for (struct signalfd_siginfo info; signal_read(supervisor->signals, &info);)
        ; /* the front has these too */
    return relay;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

static uint64_t cpu_ns_of(const struct rusage *usage)
{
    return timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime);
}

uint64_t supervisor_cpu_ns(const struct supervisor *supervisor)
{
    return cpu_ns_of(&supervisor->job->usage) + supervisor->orphans_cpu_ns;
}

uint64_t supervisor_max_rss(const struct supervisor *supervisor)
{
    uint64_t max_rss = (uint64_t)supervisor->job->usage.ru_maxrss * 1024;
    return max_rss > supervisor->forked_rss ? max_rss : 0;
}

static void notice_relay(struct supervisor *supervisor, int status)
{
    if (WIFSTOPPED(status)) { /* with its group; but it has to see to the rest */
        kill(supervisor->relay, SIGCONT);
    } else {
        supervisor->relay = 0;
        supervisor->was_relay_killed = WIFSIGNALED(status);
    }
}

/* Returns whether the program or any of its descendants is left. What other threads trace is theirs
 * to wait for. */
static bool reap(struct supervisor *supervisor)
{
    struct shell_job *job = supervisor->job;
    int status;
    struct rusage usage;
    pid_t pid;
    while ((pid = wait4(-1, &status, WNOHANG | WUNTRACED | __WNOTHREAD, &usage)) > 0) {
        if (pid == supervisor->relay)
            notice_relay(supervisor, status);
        else if (WIFSTOPPED(status))
            continue;
        else if (pid == job->program && !job->has_ended)
            job_end(job, status, &usage);
        else
            supervisor->orphans_cpu_ns += cpu_ns_of(&usage);
    }
    if (pid < 0 && !job->has_ended) /* the relay was killed, and no orphans may be adopted here */
        job_end(job, SIGKILL, &(struct rusage){0});
    return pid == 0;
}

static void handle_signals(struct supervisor *supervisor)
{
    for (struct signalfd_siginfo info; signal_read(supervisor->signals, &info);) {
        int signal = (int)info.ssi_signo;
        if (supervisor->relay && (pid_t)info.ssi_pid != supervisor->job->front) {
            if (info.ssi_code <= 0 && signal != SIGCONT && (pid_t)info.ssi_pid != getpid())
                relay_forward(supervisor->relay, signal);
        } else if (is_ending_signal(signal)) {
            supervisor->has_given_up = true;
            supervisor->is_interrupted |= signal == SIGINT;
        }
    }
}

/* The relay kills the program if the front alone is killed. If both are, it was the whole group,
 * which the program may have left for one of its own. */
static void follow_killed_front(struct supervisor *supervisor)
{
    const struct shell_job *job = supervisor->job;
    if (getppid() == job->front)
        return;
    supervisor->has_given_up = true;
    if (!supervisor->was_relay_killed)
        return;
    supervisor->was_relay_killed = false;
    if (kill(-job->program, SIGKILL) != 0 && !job->has_ended)
        kill(job->program, SIGKILL);
}

/* 0 stands for never. */
static uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns && b_ns ? MIN(a_ns, b_ns) : a_ns | b_ns;
}

static bool has_come(uint64_t time_ns)
{
    return time_ns && monotonic_ns() >= time_ns;
}

bool supervisor_run(struct supervisor *supervisor, struct channel *channel, bool follows_children,
                    uint64_t deadline_ns, void (*on_waiting)(void))
{
    const struct shell_job *job = supervisor->job;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); /* saving to a FIFO lets some through */
    uint64_t rss;
    procfs_rss(getpid(), &rss, &supervisor->forked_rss);
    if (channel->control)
        channel->control->program_pid = (uint32_t)job->program;
    uint64_t grace_end = 0;
    for (bool has_signals = true; !has_come(deadline_ns);) {
        if (has_signals) {
            handle_signals(supervisor);
            supervisor->left_descendants = reap(supervisor) && follows_children;
            follow_killed_front(supervisor);
            /* A container ends with its program, and its manager must learn of that. */
            if (job->has_ended && !supervisor->relay &&
                (job->front == 1 || supervisor->has_given_up || !supervisor->left_descendants))
                return true;
        }
        if (job->has_ended && !supervisor->relay && !grace_end && !supervisor->is_waiting)
            grace_end = monotonic_ns() + GRACE_NS;
        if (has_come(grace_end)) {
            if (job->was_told_to_end && WIFSIGNALED(job->wait_status))
                return true; /* whoever ended the program wants the command to end */
            grace_end = 0;
            supervisor->is_waiting = true;
            on_waiting();
        }
        struct pollfd events[] = {{channel->listener, POLLIN, 0}, {supervisor->signals, POLLIN, 0}};
        poll(events, COUNT_OF(events), milliseconds_until(earlier(deadline_ns, grace_end)));
        if (events[0].revents & POLLHUP) /* the channel was abandoned */
            return false;
        if (events[0].revents)
            channel_admit(channel, follows_children ? 0 : job->program);
        has_signals = events[1].revents;
    }
    return false;
}

int supervisor_ending_signal(const struct supervisor *supervisor, bool was_interrupted)
{
    const struct shell_job *job = supervisor->job;
    if (WIFSIGNALED(job->wait_status))
        return WTERMSIG(job->wait_status);
    /* Without the recorder, the script's next command would have got this Ctrl-C. */
    bool is_interrupted = supervisor->is_interrupted || was_interrupted || signal_take(SIGINT, 0);
    bool was_answered = job->was_told_to_end || supervisor->is_waiting;
    return is_interrupted && !was_answered && !signal_is_ignored(SIGINT) ? SIGINT : 0;
}

void supervisor_close(struct supervisor *supervisor)
{
    if (supervisor->job)
        supervisor->job->is_finished = true;
    if (supervisor->signals >= 0)
        close(supervisor->signals);
}
