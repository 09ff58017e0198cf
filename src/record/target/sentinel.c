#include "record/target/sentinel.h"

#include "os/descriptor_message.h"
#include "os/procfs.h"
#include "os/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GUARD_POLL_MS = 50, ANSWER_MS = 1000 };

struct question {
    enum { ASK_SIGNAL, KEEP_FILE, KEEP_LISTENER, GUARD } kind;
    int signal;
    uint64_t patience_ns;
    pid_t program;
};

struct guard {
    pid_t program;      /* 0 if there is none */
    int file, listener; /* the channel's, or -1 */
};

/* Whether another process of the recording waits to be let in, or for its ring to be read. */
static bool is_recorder_wanted(const struct guard *guard)
{
    uint32_t doorbell;
    return poll(&(struct pollfd){guard->listener, POLLIN, 0}, 1, 0) > 0 ||
           (pread(guard->file, &doorbell, sizeof doorbell,
                  offsetof(struct wire_control, doorbell)) == sizeof doorbell &&
            doorbell == DOORBELL_RUNG);
}

static _Noreturn void serve(pid_t recorder)
{
    struct guard guard = {0, -1, -1};
    for (;;) {
        struct pollfd asked = {STDIN_FILENO, POLLIN, 0};
        if (poll(&asked, 1, guard.program ? GUARD_POLL_MS : -1) <= 0) {
            if (guard.program && (!procfs_is_stopped(guard.program) || is_recorder_wanted(&guard)))
                kill(recorder, SIGCONT);
            continue;
        }
        struct question question;
        int file;
        if (descriptor_message_receive(STDIN_FILENO, &question, sizeof question, &file) !=
            sizeof question)
            _exit(0);
        if (question.kind == KEEP_FILE) {
            guard.file = file;
        } else if (question.kind == KEEP_LISTENER) {
            guard.listener = file;
        } else if (question.kind == GUARD) {
            guard.program = question.program;
        } else {
            close(guard.file);
            close(guard.listener);
            guard = (struct guard){0, -1, -1};
            bool seen = signal_take(question.signal, question.patience_ns);
            send(STDIN_FILENO, &seen, sizeof seen, MSG_NOSIGNAL);
        }
    }
}

void sentinel_start(struct sentinel *sentinel, char *last_argument)
{
    *sentinel = (struct sentinel){0};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t recorder = getpid(), pid = fork();
    if (pid == 0) {
        dup2(ends[1], STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        prctl(PR_SET_NAME, "signal-sentinel");
        if (last_argument > program_invocation_name)
            memset(program_invocation_name, 0,
                   (size_t)(strchr(last_argument, 0) - program_invocation_name));
        serve(recorder);
    }
    close(ends[1]);
    if (pid > 0)
        *sentinel = (struct sentinel){pid, ends[0]};
    else
        close(ends[0]);
}

static void tell(const struct sentinel *sentinel, struct question question, int file)
{
    descriptor_message_send(sentinel->socket, &question, sizeof question, file);
}

static bool ask(const struct sentinel *sentinel, int signal, uint64_t patience_ns)
{
    bool answer = false;
    while (recv(sentinel->socket, &answer, sizeof answer, MSG_DONTWAIT) > 0)
        ; /* a late answer to an earlier question */
    tell(sentinel, (struct question){ASK_SIGNAL, .signal = signal, .patience_ns = patience_ns}, -1);
    return poll(&(struct pollfd){sentinel->socket, POLLIN, 0}, 1, ANSWER_MS) > 0 &&
           read(sentinel->socket, &answer, sizeof answer) > 0 && answer;
}

bool sentinel_saw(const struct sentinel *sentinel, int signal, uint64_t patience_ns)
{
    if (!sentinel->pid)
        return false;
    /* SIGSTOP to the group stops it too, and SIGCONT may then go to the recorder alone. */
    if (procfs_is_stopped(sentinel->pid)) {
        kill(sentinel->pid, SIGCONT);
        ask(sentinel, SIGCONT, 0);
    }
    return ask(sentinel, signal, patience_ns);
}

void sentinel_guard(const struct sentinel *sentinel, pid_t program, const struct channel *channel)
{
    if (!sentinel->pid)
        return;
    sentinel_end_guard(sentinel); /* shows that it is awake */
    if (channel) {
        tell(sentinel, (struct question){.kind = KEEP_FILE}, channel->file);
        tell(sentinel, (struct question){.kind = KEEP_LISTENER}, channel->listener);
    }
    tell(sentinel, (struct question){GUARD, .program = program}, -1);
}

void sentinel_end_guard(const struct sentinel *sentinel)
{
    sentinel_saw(sentinel, 0, 0);
}

void sentinel_stop(struct sentinel *sentinel)
{
    if (!sentinel->pid)
        return;
    kill(sentinel->pid, SIGKILL);
    waitpid(sentinel->pid, NULL, 0);
    close(sentinel->socket);
    sentinel->pid = 0;
}
