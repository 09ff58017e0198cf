#include "wire/ticket.h"

#include <stddef.h>
#include <string.h>

static const char digits[] = "0123456789abcdef";

static char *put_hex(char *out, uint64_t value)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = digits[value >> shift & 15];
    *out = '\0';
    return out;
}

static bool take_hex(const char **text, uint64_t *value)
{
    *value = 0;
    for (int i = 0; i < 16; i++, ++*text) {
        const char *digit = memchr(digits, **text, sizeof digits);
        if (!digit || !*digit)
            return false;
        *value = *value << 4 | (uint64_t)(digit - digits);
    }
    return true;
}

void ticket_format(const struct wire_ticket *ticket, char entry[TICKET_ENTRY_SIZE])
{
    char *out = stpcpy(entry, TICKET_VARIABLE "=");
    out = put_hex(out, ticket->name);
    out = put_hex(out, ticket->secret);
    out = put_hex(out, ticket->recorder_pid);
    out = put_hex(out, ticket->file_descriptor);
    out = put_hex(out, ticket->filters.count);
    put_hex(out, ticket->filters.fatal_calls);
}

bool ticket_parse(const char *value, struct wire_ticket *ticket)
{
    return take_hex(&value, &ticket->name) && take_hex(&value, &ticket->secret) &&
           take_hex(&value, &ticket->recorder_pid) && take_hex(&value, &ticket->file_descriptor) &&
           take_hex(&value, &ticket->filters.count) &&
           take_hex(&value, &ticket->filters.fatal_calls) && !*value;
}

void ticket_name(const struct wire_ticket *ticket, char name[TICKET_NAME_SIZE])
{
    put_hex(stpcpy(name, "cairn-"), ticket->name);
}

socklen_t ticket_address(const struct wire_ticket *ticket, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    ticket_name(ticket, address->sun_path + 1);
    return offsetof(struct sockaddr_un, sun_path) + TICKET_NAME_SIZE;
}
