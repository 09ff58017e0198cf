#include "os/descriptor_message.h"

#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

void descriptor_message_send(int socket, const void *body, size_t size, int file)
{
    union rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &file, sizeof file);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)body, size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = file < 0 ? 0 : sizeof rights};
    sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t descriptor_message_receive(int socket, void *body, size_t size, int *file)
{
    union rights rights = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){body, size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_LEN(sizeof *file)};
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *file = -1;
    if (received >= 0 && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(file, CMSG_DATA(&rights.header), sizeof *file);
    return received;
}
