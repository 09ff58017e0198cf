#include "record/program/witness.h"

#include "record/system/procfs.h"
#include "record/system/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A service manager signals the processes of a unit one after another. */
enum { SIGNAL_WAIT_NS = 20000000, GUARD_POLL_MS = 50, ANSWER_MS = 1000 };

struct question {
    int signal;
    pid_t guarded;
};

static _Noreturn void serve(pid_t recorder)
{
    struct question question = {0};
    for (;;) {
        struct pollfd asked = {STDIN_FILENO, POLLIN, 0};
        if (poll(&asked, 1, question.guarded ? GUARD_POLL_MS : -1) <= 0) {
            if (question.guarded && !procfs_is_stopped(question.guarded))
                kill(recorder, SIGCONT);
            continue;
        }
        if (read(STDIN_FILENO, &question, sizeof question) != sizeof question)
            _exit(0);
        bool seen = signal_take(question.signal, SIGNAL_WAIT_NS);
        send(STDIN_FILENO, &seen, sizeof seen, MSG_NOSIGNAL);
    }
}

void witness_start(struct witness *witness, char *last_argument)
{
    *witness = (struct witness){0};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t recorder = getpid(), pid = fork();
    if (pid == 0) {
        dup2(ends[1], STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        prctl(PR_SET_NAME, "signal-witness");
        if (last_argument > program_invocation_name)
            memset(program_invocation_name, 0,
                   (size_t)(strchr(last_argument, 0) - program_invocation_name));
        serve(recorder);
    }
    close(ends[1]);
    if (pid > 0)
        *witness = (struct witness){pid, ends[0]};
    else
        close(ends[0]);
}

static bool ask(const struct witness *witness, struct question question)
{
    bool answer = false;
    struct pollfd answered = {witness->socket, POLLIN, 0};
    while (witness->pid && recv(witness->socket, &answer, sizeof answer, MSG_DONTWAIT) > 0)
        ; /* a late answer to an earlier question */
    return witness->pid && send(witness->socket, &question, sizeof question, MSG_NOSIGNAL) > 0 &&
           poll(&answered, 1, ANSWER_MS) > 0 && read(witness->socket, &answer, sizeof answer) > 0 &&
           answer;
}

bool witness_saw(const struct witness *witness, int signal)
{
    return ask(witness, (struct question){.signal = signal});
}

void witness_guard(const struct witness *witness, pid_t program)
{
    ask(witness, (struct question){.guarded = program});
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    close(witness->socket);
    witness->pid = 0;
}
