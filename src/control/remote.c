#include "control/remote.h"

#include "control/protocol.h"
#include "os/procfs.h"
#include "os/time.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { STARTING_SECONDS = 2, STARTING_POLL_US = 20000 };

/* Returns the socket, or -1. It never waits, since anyone can make a listener of such a name. */
static int connect_to(const struct remote *remote, struct ucred *peer)
{
    int client = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = sizeof *peer;
    if (client >= 0 &&
        (connect(client, (const struct sockaddr *)&remote->address, remote->address_size) != 0 ||
         getsockopt(client, SOL_SOCKET, SO_PEERCRED, peer, &size) != 0)) {
        close(client);
        return -1;
    }
    return client;
}

/* A process whose recorder is sought. */
struct candidate {
    pid_t pid;
    uint32_t inner_pid; /* in its own namespace, as sockets are named */
    uid_t owner;
};

/* From the worst to the best. A recorder that is not its process's ancestor names it as target. */
enum finding { NOT_FOUND, OUT_OF_REACH, FOUND_TARGET, FOUND_RECORDER };

/* A name proves nothing. The kernel must say that the listener is the candidate itself or, if it
 * only claims to record the candidate, that it has the right to. */
static enum finding try_socket(struct remote *remote, const char *name, struct candidate candidate)
{
    char *rest;
    bool is_recorder = strtoul(name + strlen(CONTROL_NAME_START), &rest, 10) == candidate.inner_pid;
    bool is_target = *rest && strtoul(rest + 1, NULL, 10) == candidate.inner_pid;
    size_t length = strcspn(name, "\n");
    if ((!is_recorder && !is_target) || length >= sizeof remote->address.sun_path)
        return NOT_FOUND;
    remote->address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(remote->address.sun_path + 1, name, length);
    remote->address_size = offsetof(struct sockaddr_un, sun_path) + 1 + length;

    struct ucred peer;
    int client = connect_to(remote, &peer);
    if (client < 0)
        return errno == ECONNREFUSED ? OUT_OF_REACH : NOT_FOUND;
    close(client);
    remote->recorder = peer.pid;
    bool has_right = peer.uid == candidate.owner || peer.uid == 0 || peer.uid == geteuid();
    if (peer.pid == candidate.pid)
        return FOUND_RECORDER;
    return is_target && has_right ? FOUND_TARGET : NOT_FOUND;
}

static bool is_older(pid_t a, pid_t b)
{
    uint64_t a_start = procfs_start_ticks(a), b_start = procfs_start_ticks(b);
    return a_start != b_start ? a_start < b_start : a < b;
}

/* Of several with one target, the oldest: that of --in-place comes before any of -p. */
static enum finding try_process(struct remote *remote, pid_t pid)
{
    FILE *sockets = procfs_open_stream(pid, "net/unix");
    if (!sockets)
        return NOT_FOUND;
    struct candidate candidate = {pid, (uint32_t)pid, 0};
    procfs_identity(pid, &candidate.inner_pid, &candidate.owner);
    enum finding best = NOT_FOUND;
    char *line = NULL;
    for (size_t capacity = 0; best != FOUND_RECORDER && getline(&line, &capacity, sockets) > 0;) {
        const char *name = strstr(line, " @" CONTROL_NAME_START);
        struct remote tried = *remote;
        enum finding finding = name ? try_socket(&tried, name + 2, candidate) : NOT_FOUND;
        if (finding > best ||
            (finding == FOUND_TARGET && is_older(tried.recorder, remote->recorder))) {
            *remote = tried;
            best = finding;
        }
    }
    free(line);
    fclose(sockets);
    return best;
}

/* A recorder adopts orphans, so it stays an ancestor of all that it started. The nearest is taken,
 * but one that started a process comes before one that samples it with -p and has no heap. */
static enum finding try_ancestors(struct remote *remote)
{
    enum finding best = NOT_FOUND;
    pid_t pid = remote->pid;
    for (; pid && best < FOUND_TARGET; pid = procfs_parent(pid)) {
        enum finding finding = try_process(remote, pid);
        best = finding > best ? finding : best;
    }
    if (best != FOUND_TARGET || procfs_parent(remote->recorder) == remote->pid) /* its front */
        return best;
    /* The program's parent is the relay, and an orphan's is the recorder itself. */
    for (int level = 0; pid && level < 2; level++, pid = procfs_parent(pid)) {
        struct remote above = *remote;
        if (try_process(&above, pid) == FOUND_RECORDER) {
            *remote = above;
            return FOUND_RECORDER;
        }
    }
    return best;
}

/* After `cairn record PROGRAM &`, a script's next command can come before the socket. */
static bool may_be_starting(pid_t pid)
{
    uint64_t start = procfs_start_ticks(pid) / (uint64_t)sysconf(_SC_CLK_TCK);
    return start && clock_read_ns(CLOCK_BOOTTIME) / 1000000000 - start <= STARTING_SECONDS;
}

bool remote_find(struct remote *remote, pid_t pid, struct error *error)
{
    *remote = (struct remote){.pid = pid};
    enum finding finding;
    while ((finding = try_ancestors(remote)) == NOT_FOUND && may_be_starting(pid))
        usleep(STARTING_POLL_US);
    if (finding >= FOUND_TARGET)
        return true;
    if (kill(pid, 0) != 0 && errno == ESRCH)
        return FAIL(
            error,
            "there is no process %d; if its recording has ended, 'cairn report' reads the profile",
            pid);
    if (finding == OUT_OF_REACH)
        return FAIL(error,
                    "the recorder of process %d is in another network namespace; run this command "
                    "in its container, or after 'nsenter --net --target %d'",
                    pid, pid);
    return FAIL(error,
                "process %d is not being recorded; start the program with 'cairn record PROGRAM', "
                "or sample its CPU time now with 'cairn record -p %d'",
                pid, pid);
}

int remote_connect(const struct remote *remote)
{
    struct ucred peer;
    int client = connect_to(remote, &peer);
    if (client < 0 || peer.pid == remote->recorder)
        return client;
    close(client); /* the name is free for anyone once the recording ends */
    errno = ECONNREFUSED;
    return -1;
}

bool remote_has_ended(const struct remote *remote)
{
    int client = remote_connect(remote);
    if (client >= 0)
        close(client);
    return client < 0 && errno == ECONNREFUSED;
}
