/* Finds the recorder of a process, and connects to it. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>
#include <sys/un.h>

/* A recording that another process makes. */
struct remote {
    pid_t pid; /* that the user named */
    pid_t recorder;
    struct sockaddr_un address;
    socklen_t address_size;
};

/* `pid` is the recorder's or that of any process that it records. For one that has only just
 * started, it waits a little for a recorder. */
bool remote_find(struct remote *remote, pid_t pid, struct error *error);

/* A socket to the recorder that was found, or -1 with errno set. */
int remote_connect(const struct remote *remote);

bool remote_has_ended(const struct remote *remote);
