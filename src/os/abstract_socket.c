#include "os/abstract_socket.h"

#include "os/descriptor_message.h"
#include "os/procfs.h"
#include "wire/call_probe.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int open_here(void)
{
    return system_call_is_allowed(SYS_socket)
               ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)
               : -1;
}

static bool is_foreign(int namespace)
{
    struct stat theirs, ours;
    return fstat(namespace, &theirs) == 0 && stat("/proc/thread-self/ns/net", &ours) == 0 &&
           theirs.st_ino != ours.st_ino;
}

/* The user who has made a container has every right in it, once inside its user namespace. Only a
 * process with one thread can enter that, and none can come back. */
static int open_in(int network, int users)
{
    int ends[2], file = -1, cause = EPERM;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    pid_t child = fork();
    if (!child) {
        if (setns(network, CLONE_NEWNET) == 0 ||
            (setns(users, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0))
            descriptor_message_send(ends[1], "", 1, open_here());
        _exit(0);
    }
    close(ends[1]);
    if (child < 0) {
        cause = errno;
    } else {
        descriptor_message_receive(ends[0], &(char){0}, 1, &file);
        waitpid(child, NULL, 0);
    }
    close(ends[0]);
    errno = cause;
    return file;
}

static int open_beside(pid_t neighbour, struct error *error)
{
    int network = neighbour ? procfs_open(procfs_living_thread(neighbour), "ns/net") : -1, file;
    if (network >= 0 && is_foreign(network)) {
        int users = procfs_open(procfs_living_thread(neighbour), "ns/user");
        if ((file = open_in(network, users)) < 0)
            error_format(error,
                         "cannot enter the network namespace of process %d: %m; run cairn as root "
                         "on the host, or in that namespace",
                         neighbour);
        close(users);
    } else if ((file = open_here()) < 0) {
        error_format(error, "cannot open a Unix socket for the program to report to: %m");
    }
    if (network >= 0)
        close(network);
    return file;
}

int abstract_socket_listen(const struct sockaddr_un *address, socklen_t length, pid_t neighbour,
                           struct error *error)
{
    int file = open_beside(neighbour, error);
    if (file < 0 ||
        (bind(file, (const struct sockaddr *)address, length) == 0 && listen(file, SOMAXCONN) == 0))
        return file;
    error_format(error, "cannot open a Unix socket for the program to report to: %m");
    close(file);
    return -1;
}

bool socket_peer(int client, struct ucred *peer)
{
    return getsockopt(client, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer}) == 0 &&
           peer->pid != getpid();
}

union signature {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(struct ucred))];
};

bool socket_sender(int client, const char *prompt, struct ucred *peer)
{
    enum { PATIENCE_MS = 1000 };
    setsockopt(client, SOL_SOCKET, SO_PASSCRED, &(int){true}, sizeof(int));
    if (prompt)
        descriptor_message_send(client, prompt, strlen(prompt), -1);
    poll(&(struct pollfd){client, POLLIN, 0}, 1, PATIENCE_MS);
    union signature signature = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &signature,
                             .msg_controllen = sizeof signature};
    if (recvmsg(client, &message, MSG_PEEK | MSG_DONTWAIT) <= 0 ||
        signature.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(peer, CMSG_DATA(&signature.header), sizeof *peer);
    return peer->pid;
}

void socket_send_signed(int socket, const void *body, size_t size)
{
    struct ucred peer, own = {getpid(), geteuid(), getegid()};
    union signature signature = {.space = {0}};
    signature.header = (struct cmsghdr){CMSG_LEN(sizeof own), SOL_SOCKET, SCM_CREDENTIALS};
    memcpy(CMSG_DATA(&signature.header), &own, sizeof own);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)body, size},
                             .msg_iovlen = 1,
                             .msg_control = &signature,
                             .msg_controllen = socket_peer(socket, &peer) ? 0 : sizeof signature};
    sendmsg(socket, &message, MSG_NOSIGNAL);
}
