#include "service/listener.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"

bool listen_address_parse(const char *text, struct listen_address *address, struct error *error)
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text, *host = text;
    size_t length = colon ? (size_t)(colon - text) : 0, digits = strspn(port, "0123456789");
    bool has_brackets = length > 2 && *host == '[' && host[length - 1] == ']';
    if (!digits || digits > strlen("65535") || port[digits] ||
        strtoul(port, NULL, 10) > UINT16_MAX || length >= sizeof address->host ||
        (!has_brackets && strcspn(host, ":[]") < length))
        return FAIL(error,
                    "--listen takes a port up to 65535, as in 6060, HOST:6060 or [::1]:6060, "
                    "not '%s'",
                    text);
    snprintf(address->port, sizeof address->port, "%s", port);
    if (length)
        snprintf(address->host, sizeof address->host, "%.*s", (int)length - 2 * has_brackets,
                 host + has_brackets);
    else
        snprintf(address->host, sizeof address->host, LOOPBACK);
    return true;
}

static void set_name(struct listener *listener, const struct listen_address *address)
{
    bool is_ipv6 = strchr(address->host, ':');
    snprintf(listener->name, sizeof listener->name, "%s%s%s:%s", is_ipv6 ? "[" : "", address->host,
             is_ipv6 ? "]" : "", address->port);
}

static bool describe(struct listener *listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {.v6 = {0}};
    socklen_t size = sizeof bound;
    struct listen_address real;
    if (getsockname(listener->socket, &bound.any, &size) != 0 ||
        getnameinfo(&bound.any, size, real.host, sizeof real.host, real.port, sizeof real.port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    set_name(listener, &real);
    listener->is_loopback =
        bound.any.sa_family == AF_INET
            ? ntohl(bound.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
            : IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr);
    return true;
}

/* Returns 0 or the error's number. */
static int try_address(struct listener *listener, const struct addrinfo *address)
{
    int file = listener->socket =
        socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* A restarted service would otherwise find its port taken by connections that are closing. */
    if (file >= 0 && setsockopt(file, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(file, address->ai_addr, address->ai_addrlen) == 0 && listen(file, SOMAXCONN) == 0 &&
        describe(listener))
        return 0;
    int failure = errno;
    if (file >= 0)
        close(file);
    listener->socket = -1;
    return failure;
}

bool listener_open(struct listener *listener, const struct listen_address *address,
                   struct error *error)
{
    *listener = (struct listener){.socket = -1};
    set_name(listener, address);
    struct addrinfo *found, wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(address->host, address->port, &wanted, &found);
    if (failure)
        return FAIL(error, "cannot listen on %s: %s; give an address of this machine",
                    listener->name, gai_strerror(failure));
    /* Where the port is taken, clients would reach the other server on some addresses. */
    for (const struct addrinfo *next = found; next; next = next->ai_next)
        if (!(failure = try_address(listener, next)) || failure == EADDRINUSE)
            break;
    freeaddrinfo(found);
    return !failure || FAIL(error, "cannot listen on %s: %s; %s", listener->name, strerror(failure),
                            failure == EADDRINUSE || failure == EACCES
                                ? "choose another port, or 0 for any free one"
                                : "give an address of this machine");
}
