#include "record/target/front.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "record/target/core_dump.h"
#include "wire/call_probe.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct front {
    struct shell_job *job;
    pid_t recorder;         /* 0 once it has ended */
    int signals;            /* a signalfd */
    int link;               /* to the relay; -1 once that has gone */
    bool has_program_ended; /* the relay has said so */
    uint32_t signals_sent;
};

static void tell_relay(const struct front *front, struct job_message message)
{
    send(front->link, &message, sizeof message, MSG_NOSIGNAL);
}

static void close_link(struct front *front)
{
    close(front->link);
    front->link = -1;
}

static void handle_signal(struct front *front, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    if (front->link >= 0) {
        front->signals_sent++;
        tell_relay(front, (struct job_message){JOB_SIGNAL, .signal = *info});
    } else if (front->job->program && !front->has_program_ended && !front->job->has_ended) {
        if (info->ssi_code != SI_KERNEL) /* the relay was killed; the terminal needs no help */
            signal_send_as_received(front->job->program, info);
    } else if (signal == SIGTSTP && !signal_is_ignored(signal)) {
        signal_stop_with(signal);
    } else if (is_ending_signal(signal) && front->recorder) {
        kill(front->recorder, signal);
    }
}

/* Any other signal from this pid was sent before it became cairn. */
static bool is_for_own_message(const struct signalfd_siginfo *info)
{
    return (pid_t)info->ssi_pid == getpid() &&
           (info->ssi_signo == SIGPIPE || info->ssi_signo == SIGXFSZ);
}

static void handle_signals(struct front *front)
{
    for (struct signalfd_siginfo info; signal_read(front->signals, &info);)
        if (!is_for_own_message(&info))
            handle_signal(front, &info);
}

static void answer_relay(struct front *front)
{
    struct job_message request;
    if (recv(front->link, &request, sizeof request, 0) != sizeof request) {
        close_link(front);
        return;
    }
    handle_signals(front);
    if (request.kind == JOB_STOP && request.signals_seen == front->signals_sent &&
        procfs_is_stopped(request.program)) {
        signal_stop_with((int)request.signal.ssi_signo);
        handle_signals(front);
    } else if (request.kind == JOB_TELL_PARENT && getppid()) { /* or it is in another namespace */
        signal_send_as_received(getppid(), &request.signal);
    }
    tell_relay(front, (struct job_message){.kind = JOB_DONE});
    if (request.kind == JOB_LAST_FLUSH) {
        front->has_program_ended = true;
        close_link(front);
    }
}

static _Noreturn void die_of(const struct shell_job *job, int signal)
{
    int status = job->wait_status;
    if (WIFSIGNALED(status) && WTERMSIG(status) == signal && WCOREDUMP(status))
        core_dump_imitate(signal);
    signal_die_of(signal);
    _exit(128 + signal);
}

static void notice_recorders_end(struct front *front, int status)
{
    const struct shell_job *job = front->job;
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    /* These two end a wait for the reader of a FIFO. */
    if (job->is_finished || (job->has_ended && (signal == SIGINT || signal == SIGTERM))) {
        if (signal)
            die_of(job, signal);
        _exit(WEXITSTATUS(status));
    }
    front->recorder = 0;
    if (!job->has_given_up)
        dprintf(STDERR_FILENO, "cairn: the recorder has died (%s)%s%s\n",
                signal ? strsignal(signal) : "it exited",
                job->is_saved ? "" : ", so its last checkpoint, if any, is all that is saved",
                job->program && !job->has_ended ? "; the program runs on" : "");
}

/* The recorder's children come here if it dies, and as process 1 so do strangers. */
static void reap(struct front *front)
{
    struct shell_job *job = front->job;
    int status;
    struct rusage usage;
    pid_t pid;
    while ((pid = wait4(-1, &status, WNOHANG | WUNTRACED, &usage)) > 0) {
        if (WIFSTOPPED(status)) {
            if (!front->recorder && pid == procfs_parent(job->program))
                kill(pid, SIGCONT); /* the relay, as the recorder would have */
        } else if (pid == front->recorder) {
            notice_recorders_end(front, status);
        } else if (pid == job->program && !job->has_ended) {
            job_end(job, status, &usage);
        }
    }
    if (front->recorder || (job->program && !job->has_ended && pid == 0))
        return;
    if (!job->program)
        _exit(STATUS_OWN_FAILURE);
    if (WIFSIGNALED(job->wait_status))
        die_of(job, WTERMSIG(job->wait_status));
    _exit(job_status(job));
}

static _Noreturn void serve(struct shell_job *job, pid_t recorder, int link)
{
    /* The other end of a pipe must see the program close it. */
    struct front front = {job, recorder, .link = dup2(link, STDIN_FILENO)};
    close(STDOUT_FILENO);
    descriptors_close_from(STDERR_FILENO + 1);
    front.signals = signals_open();
    for (;;) {
        struct pollfd events[] = {{front.signals, POLLIN, 0}, {front.link, POLLIN, 0}};
        poll(events, COUNT_OF(events), -1);
        if (events[1].revents)
            answer_relay(&front);
        handle_signals(&front);
        reap(&front);
    }
}

bool front_split(struct shell_job **job, int *link, struct error *error)
{
    call_probe_run_once();
    *job = mmap(NULL, sizeof **job, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];
    if (*job == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return FAIL(error, "cannot start the recorder's process: %m");
    **job = (struct shell_job){.front = getpid(), .fronts_parent = getppid()};
    process_control(PR_SET_CHILD_SUBREAPER, 1);
    pid_t recorder = fork();
    if (recorder < 0)
        return FAIL(error, "cannot start the recorder's process: %m%s",
                    errno == EAGAIN ? "; raise `ulimit -u`" : "");
    if (recorder)
        serve(*job, recorder, ends[0]);
    close(ends[0]);
    *link = ends[1];
    return true;
}
