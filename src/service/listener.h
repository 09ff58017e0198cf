/* The socket of --listen. */
#pragma once

#include "base/error.h"

#include <netdb.h>

struct listen_address {
    char host[NI_MAXHOST], port[NI_MAXSERV];
};

/* Reads PORT, HOST:PORT or [IPV6]:PORT. Without a host it is loopback. */
bool listen_address_parse(const char *text, struct listen_address *address, struct error *error);

struct listener {
    int socket; /* closes on exec */
    bool is_loopback;
    char name[NI_MAXHOST + NI_MAXSERV + sizeof "[]:"]; /* as a URL has it, with the real port */
};

bool listener_open(struct listener *listener, const struct listen_address *address,
                   struct error *error);
