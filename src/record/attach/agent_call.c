#include "record/attach/agent_call.h"

#include "base/memory.h"
#include "os/abstract_socket.h"
#include "os/descriptor_message.h"
#include "os/procfs.h"
#include "os/remote_memory.h"
#include "os/thread.h"
#include "os/time.h"
#include "wire/environment.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* The agent itself waits up to ten seconds for the recorder. */
#define ANSWER_PATIENCE_NS 15000000000u

enum { LOOK_MS = 2, STUCK_MS = 500, RETRY_NS = 2000000 };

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
    if (kernel_is_gvisor())
        return FAIL(error, "Cairn cannot join a running process under gVisor; start the program "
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
static int await_thread(int listener, pid_t pid, const struct borrowed_thread *sent,
                        struct error *error)
{
    uint64_t deadline_ns = monotonic_ns() + ANSWER_PATIENCE_NS;
    for (int64_t failure = 0; monotonic_ns() < deadline_ns && procfs_is_alive(pid);) {
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, LOOK_MS);
        /* Once the thread has connected and gone on, that word may be anything. */
        bool has_failed =
            remote_read(sent->id.tid, sent->failure_address, &failure, sizeof failure) &&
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
    else if (strstr(cause, strerror(EMFILE)))
        remedy = "raise its limit with 'prlimit --nofile'";
    return FAIL(error, "process %d cannot load Cairn's library: %s; %s", pid, cause, remedy);
}

static bool has_answer(int client, int milliseconds)
{
    return poll(&(struct pollfd){client, POLLIN, 0}, 1, milliseconds) > 0;
}

/* A collector that stops all threads by a signal waits for the borrowed one, which may need a lock
 * that a stopped one holds. So a call that is stuck gets the signals that were sent to its thread.
 */
static void let_signals_in(int client, const struct borrowed_thread *sent)
{
    uint64_t pending = 0;
    struct held_thread thread;
    procfs_status_number(sent->id.tid, "SigPnd", 16, &pending);
    if (!(pending & ~(sent->signal_mask | ATTACH_TIMER_SIGNALS)) ||
        thread_should_not_be_held(sent->id) || thread_hold(sent->id, &thread) != HOLD_DONE)
        return;
    uint64_t mask = sent->signal_mask | ATTACH_TIMER_SIGNALS;
    if (!has_answer(client, 0))
        thread_trace(PTRACE_SETSIGMASK, sent->id.tid, sizeof mask, (uintptr_t)&mask);
    thread_release(&thread);
}

struct delivery {
    int client, file;
    uint64_t secret;
    const struct borrowed_thread *receiver;
};

static void *deliver_without_proc(void *argument)
{
    const struct delivery *delivery = argument;
    struct held_thread thread;
    lseek(delivery->file, 0, SEEK_SET); /* the loader reads from there */
    bool is_held = thread_hold(delivery->receiver->id, &thread) == HOLD_DONE;
    descriptor_message_send(delivery->client, &delivery->secret, sizeof delivery->secret,
                            delivery->file);
    if (is_held) {
        borrow_supply_open(delivery->receiver, monotonic_ns() + STUCK_MS * 1000000ul);
        thread_release(&thread);
    }
    return NULL;
}

/* One call, and what came of it. */
struct attempt {
    struct borrowed_call call;
    bool lacks_proc;
    uint32_t answer;
    bool has_failed_to_load;
};

static bool await_answer(int client, const struct borrowed_thread *sent, struct attempt *attempt,
                         struct error *error)
{
    pid_t pid = sent->id.pid;
    char message[512] = "";
    uint64_t deadline_ns = monotonic_ns() + ANSWER_PATIENCE_NS;
    while (!has_answer(client, STUCK_MS) && monotonic_ns() < deadline_ns)
        let_signals_in(client, sent);
    ssize_t size = recv(client, message, sizeof message - 1, MSG_DONTWAIT);
    memcpy(&attempt->answer, message, sizeof attempt->answer);
    if (size == sizeof attempt->answer)
        return true;
    attempt->has_failed_to_load = size > 0;
    if (attempt->has_failed_to_load)
        return explain_dlopen(pid, message, error);
    /* The kernel drops a descriptor for which there is no room. */
    return !size && procfs_is_alive(pid) ? explain_no_connection(pid, EMFILE, error)
                                         : explain_silence(pid, error);
}

static bool make_attempt(struct agent_caller *caller, pid_t pid, struct attempt *attempt,
                         uint64_t deadline_ns, struct error *error)
{
    struct borrowed_call *call = &attempt->call;
    attempt->has_failed_to_load = false;
    struct wire_ticket meeting = {0};
    if (getrandom(&meeting, sizeof meeting, 0) < 0)
        return FAIL(error, "cannot get random numbers: %m");
    call->secret = meeting.secret;
    call->address_length = ticket_address(&meeting, &call->address);
    int listener = abstract_socket_listen(&call->address, call->address_length, pid, error);
    if (listener < 0)
        return false;
    struct borrowed_thread sent;
    int client = thread_search_run(&caller->search, pid, call, deadline_ns, &sent, error)
                     ? await_thread(listener, pid, &sent, error)
                     : -1;
    close(listener);
    if (client < 0)
        return false;
    if (sent.loads && attempt->lacks_proc)
        job_wait(job_start(NULL, deliver_without_proc,
                           &(struct delivery){client, caller->file, call->secret, &sent}));
    else if (sent.loads)
        descriptor_message_send(client, &call->secret, sizeof call->secret, caller->file);
    bool has_answered = await_answer(client, &sent, attempt, error);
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
    struct attempt attempt = {.call = {.entry = caller->search.agent_mark.entry,
                                       .uses_timers = order->uses_timers,
                                       .request = {.step = order->step, .ticket = order->ticket}}};
    struct attach_request *request = &attempt.call.request;
    char *command = procfs_command(order->pid);
    snprintf(request->command, sizeof request->command, "%s", command);
    snprintf(request->agent_path, sizeof request->agent_path, "%s", caller->agent_path);
    free(command);
    for (;; sleep_for(RETRY_NS)) {
        bool has_answered = make_attempt(caller, order->pid, &attempt, deadline_ns, error);
        /* The message may be in any language, so it cannot tell whether /proc was missing. */
        if (attempt.has_failed_to_load && !attempt.lacks_proc)
            attempt.lacks_proc = true;
        else if (!has_answered)
            return false;
        else if (attempt.answer != ATTACH_TRY_AGAIN || monotonic_ns() >= deadline_ns)
            return judge_answer(order->pid, attempt.answer, error);
    }
}
