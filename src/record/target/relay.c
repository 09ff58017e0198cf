#include "record/target/relay.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/time.h"
#include "record/target/arrivals.h"
#include "record/target/foreground.h"
#include "wire/call_probe.h"

#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* The kernel tells only the front's parent that the front has stopped, and nobody that the program
 * has a new process group. So the relay looks this often. */
enum { LOOK_NS = 25000000 };

struct relay {
    struct relay_inputs inputs;
    pid_t program;
    int signals;       /* a signalfd */
    int fronts_parent; /* a pidfd, or -1 */
    struct foreground foreground;

    struct arrivals arrivals;
    uint32_t signals_seen; /* from the front */
    uint32_t unanswered;   /* requests */
    uint64_t asked_ns;     /* when the last was made */
    uint64_t look_ns;

    bool has_ended;
    int stop_signal;       /* that holds the program, or 0 */
    bool is_front_told;    /* of that stop */
    bool is_stop_shared;   /* if the front is stopped, it is with the program */
    bool is_group_stopped; /* by SIGSTOP, which stopped the relay too */
    bool is_stop_sent;     /* to the program, because the front has stopped */
};

void relay_forward(pid_t relay, int signal)
{
    sigqueue(relay, SIGRTMIN, (union sigval){.sival_int = signal});
}

static void ask_front(struct relay *relay, struct job_message request)
{
    relay->unanswered++;
    relay->asked_ns = monotonic_ns();
    send(relay->inputs.link, &request, sizeof request, MSG_NOSIGNAL);
}

static bool has_left_group(const struct relay *relay)
{
    return getpgid(relay->program) != getpgrp();
}

/* Alone, the program would have led the job's group, which would hold its children too. */
static void signal_programs_group(const struct relay *relay, int signal)
{
    pid_t program = relay->program;
    kill(getpgid(program) == program ? -program : program, signal);
}

static _Noreturn void reap_and_exit(const struct relay *relay)
{
    int status;
    struct rusage usage;
    if (relay->program && wait4(relay->program, &status, 0, &usage) > 0)
        job_end(relay->inputs.job, status, &usage);
    _exit(0);
}

/* The front never leaves first, unless it is killed. */
static _Noreturn void follow_front_to_death(struct relay *relay)
{
    if (relay->program) {
        bool has_left = has_left_group(relay);
        kill(relay->program, SIGKILL);
        if (has_left) /* timeout(1) kills the group next, which the recorder learns from this death
                       */
            usleep(LOOK_NS / 1000);
        foreground_close(&relay->foreground, relay->program);
    }
    reap_and_exit(relay);
}

static bool is_within_program(const struct relay *relay, pid_t pid)
{
    while (pid > 1 && pid != relay->program)
        pid = procfs_parent(pid);
    return pid && pid == relay->program;
}

static void add_arrival(struct relay *relay, struct signalfd_siginfo info, enum receiver receiver)
{
    uint64_t now = monotonic_ns();
    if (is_ending_signal((int)info.ssi_signo))
        relay->inputs.job->was_told_to_end = true;
    if (info.ssi_signo == SIGCONT) { /* the rest of the group may not be running yet */
        relay->is_stop_shared = relay->is_group_stopped = relay->is_stop_sent = false;
        relay->look_ns = now + LOOK_NS;
    }
    bool is_from_program = receiver == AT_RELAY && is_within_program(relay, (pid_t)info.ssi_pid);
    arrivals_add(&relay->arrivals, (struct arrival){info, receiver, is_from_program, now});
}

static void receive_from_front(struct relay *relay)
{
    struct job_message message;
    ssize_t size;
    while ((size = recv(relay->inputs.link, &message, sizeof message, MSG_DONTWAIT)) > 0) {
        if (message.kind == JOB_DONE) {
            if (!--relay->unanswered) /* so the front is running */
                relay->is_stop_shared = relay->is_group_stopped = relay->is_stop_sent = false;
            return; /* after the last one, the front hangs up */
        }
        relay->signals_seen++;
        if ((pid_t)message.signal.ssi_pid != getpid())
            add_arrival(relay, message.signal, AT_FRONT);
    }
    if (size == 0 || errno != EAGAIN)
        follow_front_to_death(relay);
}

static void receive_signals(struct relay *relay)
{
    for (struct signalfd_siginfo info; signal_read(relay->signals, &info);) {
        if ((pid_t)info.ssi_pid != getppid()) {
            add_arrival(relay, info, AT_RELAY);
        } else if (info.ssi_signo == SIGCONT) {
            relay->is_group_stopped = true;
            relay->look_ns = 0;
            /* The front may not have stopped yet, but it cannot answer before it has gone on. */
            ask_front(relay, (struct job_message){.kind = JOB_FLUSH});
        } else if (info.ssi_int > 0 && info.ssi_int < NSIG) {
            add_arrival(relay, (struct signalfd_siginfo){.ssi_signo = (uint32_t)info.ssi_int},
                        AT_RECORDER);
        }
    }
}

static void receive(struct relay *relay, uint64_t until_ns)
{
    struct pollfd events[] = {{relay->inputs.link, POLLIN, 0},
                              {relay->signals, POLLIN, 0},
                              {relay->fronts_parent, POLLIN, 0}};
    poll(events, COUNT_OF(events), milliseconds_until(until_ns));
    if (events[0].revents)
        receive_from_front(relay);
    if (events[0].revents || events[1].revents)
        receive_signals(relay);
    if (!events[2].revents)
        return;
    close(relay->fronts_parent);
    relay->fronts_parent = -1;
    uint32_t death_signal = relay->inputs.control->death_signal;
    if (death_signal && !relay->has_ended) { /* the program has asked for it */
        relay->inputs.job->was_told_to_end = true;
        kill(relay->program, (int)death_signal);
    }
}

static void deliver(struct relay *relay, enum addressee addressee, struct signalfd_siginfo info)
{
    if (addressee == FOR_PARENT)
        ask_front(relay, (struct job_message){JOB_TELL_PARENT, .signal = info});
    if (addressee == FOR_PARENT || addressee == FOR_NOBODY || relay->has_ended)
        return;
    if (info.ssi_signo == SIGCONT) {
        foreground_lend(&relay->foreground, relay->program, false);
        relay->is_stop_shared = relay->is_front_told = false;
    }
    if (addressee == FOR_PROGRAM)
        signal_send_as_received(relay->program, &info);
    else if (has_left_group(relay))
        signal_programs_group(relay, (int)info.ssi_signo);
}

/* Returns when to go on, or 0 if it waits for the front or has nothing to do. */
static uint64_t pass_signals_on(struct relay *relay)
{
    uint64_t complete_ns = relay->asked_ns; /* all that came before this has arrived */
    if (relay->unanswered)
        return 0;
    while (relay->arrivals.waiting.count) {
        uint64_t due_ns = arrivals_due_ns(&relay->arrivals);
        if (due_ns > monotonic_ns())
            return due_ns;
        if (due_ns > complete_ns) {
            ask_front(relay, (struct job_message){.kind = JOB_FLUSH});
            break;
        }
        struct signalfd_siginfo info;
        enum addressee addressee = arrivals_judge(&relay->arrivals, &info);
        deliver(relay, addressee, info);
    }
    return 0;
}

static void look_at_program(struct relay *relay)
{
    siginfo_t change = {0};
    waitid(P_PID, (id_t)relay->program, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    relay->stop_signal = change.si_code == CLD_STOPPED ? change.si_status : 0;
    relay->has_ended = change.si_pid && !relay->stop_signal;
    relay->is_stop_shared |= change.si_pid != 0;
    relay->is_front_told &= relay->stop_signal != 0;

    /* That stop may be over before it is seen. */
    change.si_pid = 0;
    waitid(P_PID, (id_t)relay->program, &change, WCONTINUED | WNOHANG);
    if (change.si_pid) /* the relay may have been stopped too, since it last looked */
        receive_signals(relay);
    relay->is_stop_shared |= change.si_pid && (relay->is_group_stopped || relay->is_stop_sent);
}

static void stop_front_with_program(struct relay *relay)
{
    if (!relay->stop_signal || relay->is_front_told || relay->unanswered ||
        relay->arrivals.waiting.count)
        return;
    if (relay->stop_signal == SIGTTIN || relay->stop_signal == SIGTTOU)
        foreground_lend(&relay->foreground, relay->program, true);
    relay->is_front_told = relay->is_stop_shared = true;
    ask_front(relay, (struct job_message){JOB_STOP, relay->signals_seen, relay->program,
                                          .signal.ssi_signo = (uint32_t)relay->stop_signal});
}

static void signal_with_front(const struct relay *relay, int signal)
{
    if (relay->is_group_stopped && has_left_group(relay))
        signal_programs_group(relay, signal);
    else
        kill(relay->program, signal);
}

static void look_at_front(struct relay *relay)
{
    pid_t front = relay->inputs.job->front;
    relay->look_ns = monotonic_ns() + LOOK_NS;
    if (!procfs_is_stopped(front)) {
        relay->is_front_told &= relay->unanswered != 0; /* it may have declined */
        relay->is_stop_shared &= relay->unanswered != 0;
        relay->is_group_stopped &= relay->unanswered != 0;
        relay->is_stop_sent = false;
        if (!relay->stop_signal)
            foreground_lend(&relay->foreground, relay->program, false);
    } else if (!relay->is_stop_shared) {
        relay->is_stop_sent = true;
        signal_with_front(relay, SIGSTOP);
        if (!procfs_is_stopped(front)) /* a SIGCONT for the group came in between */
            signal_with_front(relay, SIGCONT);
    } else if (!relay->stop_signal) {
        kill(front, SIGCONT);
    }
}

static void await_answers(struct relay *relay)
{
    while (relay->unanswered) {
        receive(relay, monotonic_ns() + LOOK_NS);
        if (relay->has_ended && relay->unanswered && procfs_is_stopped(relay->inputs.job->front))
            kill(relay->inputs.job->front, SIGCONT);
    }
}

/* The program's last act may have been to signal its parent. */
static _Noreturn void finish(struct relay *relay)
{
    foreground_close(&relay->foreground, relay->program);
    receive_signals(relay);
    if (relay->arrivals.waiting.count) {
        ask_front(relay, (struct job_message){.kind = JOB_FLUSH});
        await_answers(relay);
    }
    for (struct signalfd_siginfo info; relay->arrivals.waiting.count;) {
        enum addressee addressee = arrivals_judge(&relay->arrivals, &info);
        deliver(relay, addressee, info);
    }
    ask_front(relay, (struct job_message){.kind = JOB_LAST_FLUSH});
    await_answers(relay);
    reap_and_exit(relay);
}

static _Noreturn void serve(struct relay *relay)
{
    const struct shell_job *job = relay->inputs.job;
    relay->inputs.link = dup2(relay->inputs.link, STDIN_FILENO);
    descriptors_close_from(STDIN_FILENO + 1);
    process_control(PR_SET_NAME, (uintptr_t) "signal-relay");
    char *last = relay->inputs.last_argument;
    if (last > program_invocation_name)
        memset(program_invocation_name, 0, (size_t)(strchr(last, 0) - program_invocation_name));
    relay->signals = signals_open();
    relay->fronts_parent = (int)SYSCALL_IF_ALLOWED(SYS_pidfd_open, job->fronts_parent, 0);
    foreground_open(&relay->foreground, job->front);
    relay->look_ns = monotonic_ns() + LOOK_NS;
    for (;;) {
        uint64_t due_ns = pass_signals_on(relay);
        look_at_program(relay);
        if (relay->has_ended)
            finish(relay);
        if (monotonic_ns() >= relay->look_ns)
            look_at_front(relay);
        stop_front_with_program(relay);
        receive(relay, due_ns ? MIN(due_ns, relay->look_ns) : relay->look_ns);
    }
}

/* The signals so far, such as an early Ctrl-C, came before the program was in the group. */
static _Noreturn void start_program(const struct relay *relay, void (*become)(void *),
                                    void *argument)
{
    VEC_EACH (arrival, relay->arrivals.waiting)
        signal_send_as_received(getpid(), &arrival->info);
    become(argument);
    _exit(1);
}

void relay_run(const struct relay_inputs *inputs, void (*become)(void *), void *argument)
{
    struct relay relay = {*inputs, .signals = signals_open(), .fronts_parent = -1};
    ask_front(&relay, (struct job_message){.kind = JOB_FLUSH});
    await_answers(&relay);
    /* This process has one thread, and nothing to do before the exec. It saves a third of a
     * millisecond. */
    pid_t program = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!program)
        start_program(&relay, become, argument); // NOLINT(clang-analyzer-unix.Vfork)
    if (program < 0)
        _exit(errno);
    relay.program = program;
    relay.arrivals.waiting.count = 0;
    serve(&relay);
}
