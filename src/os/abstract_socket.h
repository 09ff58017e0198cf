/* Listens on an abstract Unix socket, which only processes of one network namespace can reach. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

/* A descriptor that does not block, or -1. The socket is in the namespace of process `neighbour`,
 * or in the caller's if that is 0. */
int abstract_socket_listen(const struct sockaddr_un *address, socklen_t length, pid_t neighbour,
                           struct error *error);
