#include "record/attach/agent_call.h"

#include "base/memory.h"
#include "os/abstract_socket.h"
#include "os/descriptor_message.h"
#include "os/remote_memory.h"
#include "os/time.h"
#include "wire/environment.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* The agent itself waits up to ten seconds for the recorder. */
#define ANSWER_PATIENCE_NS 15000000000u

enum { LOOK_MS = 2, RETRY_NS = 2000000 };

/* MFD_EXEC, which Linux 6.3 added and older headers lack. */
enum { MEMFD_EXECUTABLE = 0x10 };

static int copy_to_memory(int original)
{
    unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    int copy = (int)SYSCALL_IF_ALLOWED(SYS_memfd_create, AGENT_FILE_NAME, flags | MEMFD_EXECUTABLE);
    if (copy < 0)
        copy = (int)SYSCALL_IF_ALLOWED(SYS_memfd_create, AGENT_FILE_NAME, flags);
    ssize_t sent = copy < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(copy, original, NULL, INT32_MAX);
    if (!sent &&
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return copy;
    if (copy >= 0)
        close(copy);
    return -1;
}

bool agent_caller_open(struct agent_caller *caller, const char *agent_path, struct error *error)
{
    if (!BORROW_KNOWS_PROCESSOR)
        return FAIL(error, "Cairn can join a running process only on x86-64; start the program "
                           "with 'cairn record PROGRAM'");
    *caller = (struct agent_caller){.agent_path = agent_path};
    stacks_init(&caller->search.stacks);
    int original = open(agent_path, O_RDONLY | O_CLOEXEC);
    caller->file = original < 0 ? -1 : copy_to_memory(original);
    if (caller->file < 0)
        error_format(error, "cannot copy %s to memory: %m", agent_path);
    if (original >= 0)
        close(original);
    if (caller->file < 0)
        return false;
    void *header = mmap(NULL, REMOTE_PAGE, PROT_READ, MAP_PRIVATE, caller->file, 0);
    struct build_mark *mark = &caller->search.agent_mark;
    errno = 0;
    bool is_read = header != MAP_FAILED && build_mark_read(getpid(), (uintptr_t)header, mark);
    if (!is_read && (errno == EPERM || errno == ENOSYS))
        return FAIL(error, "a seccomp filter forbids cairn to read other processes; run it outside "
                           "the filter, or give its container --cap-add=SYS_PTRACE");
    return (is_read && mark->entry) ||
           FAIL(error, "%s is not the library of this version of Cairn", agent_path);
}

static bool explain_silence(pid_t pid, struct error *error)
{
    if (!procfs_is_alive(pid))
        return FAIL(error, "process %d has ended", pid);
    return FAIL(error,
                "process %d does not answer; if it is frozen or starved of CPU time, it will "
                "go on as it was once it runs",
                pid);
}

static bool explain_no_connection(pid_t pid, int cause, struct error *error)
{
    return FAIL(error, "process %d cannot connect to cairn: %s; %s", pid, strerror(cause),
                cause == EMFILE ? "raise its limit with 'prlimit --nofile'"
                                : "its sandbox or security module must allow Unix sockets");
}

/* The connection of the borrowed thread, or -1. */
static int await_thread(int listener, pid_t pid, const struct sent_call *sent, struct error *error)
{
    uint64_t deadline_ns = monotonic_ns() + ANSWER_PATIENCE_NS;
    for (int64_t failure = 0; monotonic_ns() < deadline_ns && procfs_is_alive(pid);) {
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, LOOK_MS);
        /* Once the thread has connected and gone on, that word may be anything. */
        bool has_failed = remote_read(sent->tid, sent->failure_address, &failure, sizeof failure) &&
                          failure < 0 && failure > -4096;
        int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        struct ucred peer = {0};
        if (client >= 0)
            getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        if (peer.pid == pid)
            return client;
        if (client >= 0)
            close(client);
        else if (has_failed)
            return explain_no_connection(pid, (int)-failure, error), -1;
    }
    explain_silence(pid, error);
    return -1;
}

static bool explain_dlopen(pid_t pid, const char *message, struct error *error)
{
    /* Without the descriptor's name. */
    const char *cause = strstr(message, ": ") ? strstr(message, ": ") + 2 : message;
    const char *remedy = "start the program with 'cairn record PROGRAM'";
    if (strstr(cause, "static TLS"))
        remedy = "restart it with GLIBC_TUNABLES=glibc.rtld.optional_static_tls=4096";
    else if (strstr(cause, strerror(ENOENT)))
        remedy = "it needs /proc to be mounted under its root";
    else if (strstr(cause, strerror(EMFILE)))
        remedy = "raise its limit with 'prlimit --nofile'";
    return FAIL(error, "process %d cannot load Cairn's library: %s; %s", pid, cause, remedy);
}

static bool await_answer(int client, pid_t pid, uint32_t *answer, struct error *error)
{
    char message[512] = "";
    uint64_t deadline_ns = monotonic_ns() + ANSWER_PATIENCE_NS;
    while (poll(&(struct pollfd){client, POLLIN, 0}, 1, milliseconds_until(deadline_ns)) < 0)
        ;
    ssize_t size = recv(client, message, sizeof message - 1, MSG_DONTWAIT);
    memcpy(answer, message, sizeof *answer);
    if (size == sizeof *answer)
        return true;
    if (size > 0)
        return explain_dlopen(pid, message, error);
    /* The kernel drops a descriptor for which there is no room. */
    return !size && procfs_is_alive(pid) ? explain_no_connection(pid, EMFILE, error)
                                         : explain_silence(pid, error);
}

static bool call_once(struct agent_caller *caller, pid_t pid, struct borrowed_call *call,
                      uint64_t deadline_ns, uint32_t *answer, struct error *error)
{
    struct wire_ticket meeting = {0};
    if (getrandom(&meeting.name, sizeof meeting.name, 0) < 0)
        return FAIL(error, "cannot get random numbers: %m");
    call->address_length = ticket_address(&meeting, &call->address);
    int listener = abstract_socket_listen(&call->address, call->address_length, pid, error);
    if (listener < 0)
        return false;
    struct sent_call sent;
    int client = thread_search_run(&caller->search, pid, call, deadline_ns, &sent, error)
                     ? await_thread(listener, pid, &sent, error)
                     : -1;
    close(listener);
    if (client < 0)
        return false;
    if (sent.loads)
        descriptor_message_send(client, "", 1, caller->file);
    bool has_answered = await_answer(client, pid, answer, error);
    close(client);
    return has_answered;
}

static bool judge_answer(pid_t pid, uint32_t answer, struct error *error)
{
    switch (answer) {
    case ATTACH_DONE:
        return true;
    case ATTACH_RECORDED_ALREADY:
    case ATTACH_TRY_AGAIN:
        return FAIL(error,
                    "another cairn is recording process %d; end that first, or ask it with "
                    "'cairn snapshot %d'",
                    pid, pid);
    case ATTACH_SANDBOXED:
        return FAIL(error,
                    "process %d has entered a sandbox in which Cairn's library cannot work; "
                    "plain -p records its time and RSS",
                    pid);
    default:
        return FAIL(error,
                    "process %d cannot share memory with cairn; check its limits on "
                    "descriptors and address space, with 'prlimit -p %d'",
                    pid, pid);
    }
}

bool agent_call(struct agent_caller *caller, const struct agent_order *order, uint64_t deadline_ns,
                struct error *error)
{
    struct borrowed_call call = {.entry = caller->search.agent_mark.entry,
                                 .uses_timers = order->uses_timers,
                                 .request = {.step = order->step, .ticket = order->ticket}};
    char *command = procfs_command(order->pid);
    snprintf(call.request.command, sizeof call.request.command, "%s", command);
    snprintf(call.request.agent_path, sizeof call.request.agent_path, "%s", caller->agent_path);
    free(command);
    uint32_t answer;
    for (;; sleep_for(RETRY_NS)) {
        if (!call_once(caller, order->pid, &call, deadline_ns, &answer, error))
            return false;
        if (answer != ATTACH_TRY_AGAIN || monotonic_ns() >= deadline_ns)
            break;
    }
    return judge_answer(order->pid, answer, error);
}
