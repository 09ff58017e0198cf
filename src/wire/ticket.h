/* How an agent finds its recorder: a ticket in the environment names an abstract Unix socket. The
 * recorder answers a connection with a welcome and the shared file's descriptor. */
#pragma once

#include "wire/call_probe.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define TICKET_VARIABLE "CAIRN_RECORDING"

struct wire_ticket {
    uint64_t name;   /* public, since the kernel lists socket names */
    uint64_t secret; /* shows an agent that the socket is still its recorder's */
    /* For processes in another network namespace, which open /proc/PID/fd/FD instead. */
    uint64_t recorder_pid, file_descriptor;
    struct known_filters filters; /* last, since it may change on the way down the tree */
};

/* Comes before the welcome if the kernel names only the sender of a message. The agent sends one.
 */
#define WIRE_PROMPT "?"

struct wire_welcome {
    uint64_t secret;
    uint64_t outer_pid; /* the agent's, as the recorder sees it */
};

enum {
    TICKET_ENTRY_SIZE = sizeof TICKET_VARIABLE "=" + 2 * sizeof(struct wire_ticket),
    TICKET_RECORDING_DIGITS = 2 * offsetof(struct wire_ticket, filters), /* name the recording */
    TICKET_NAME_SIZE = sizeof "cairn-" + 16,
};

/* As "VARIABLE=value". */
void ticket_format(const struct wire_ticket *ticket, char entry[TICKET_ENTRY_SIZE]);
bool ticket_parse(const char *value, struct wire_ticket *ticket);

/* The name of both the socket and the shared file. */
void ticket_name(const struct wire_ticket *ticket, char name[TICKET_NAME_SIZE]);

/* Returns the address's length. */
socklen_t ticket_address(const struct wire_ticket *ticket, struct sockaddr_un *address);
