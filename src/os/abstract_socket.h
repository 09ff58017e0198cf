/* Listens on an abstract Unix socket, which only processes of one network namespace can reach, and
 * tells who is calling. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

/* A descriptor that does not block, or -1. The socket is in the namespace of process `neighbour`,
 * or in the caller's if that is 0. */
int abstract_socket_listen(const struct sockaddr_un *address, socklen_t length, pid_t neighbour,
                           struct error *error);

/* Who has connected. False under gVisor, which answers with the caller's own identity. */
bool socket_peer(int client, struct ucred *peer);

/* For where that fails: who sent the next message, which stays queued. It waits a second at most.
 * The sender calls socket_send_signed, or else sends only once `prompt` has reached it. */
bool socket_sender(int client, const char *prompt, struct ucred *peer);
void socket_send_signed(int socket, const void *body, size_t size);
