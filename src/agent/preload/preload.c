/* libcairn.so: joins the recording that the environment names, before the program runs. */
#include "agent/attach.h"
#include "agent/core/connection.h"
#include "agent/join.h"
#include "agent/loader/redirect.h"
#include "agent/process/host.h"

#include <sys/auxv.h>

static void join_at_exec(char *const *environment)
{
    if (attach_has_loaded_agent())
        return;
    const char *value = environment_get(environment, TICKET_VARIABLE);
    struct wire_ticket ticket;
    if (!value || getauxval(AT_SECURE) || !ticket_parse(value, &ticket))
        return;
    connection_pass_on(&ticket);
    redirect_begin_many();
    agent_join(&ticket, WIRE_ORIGIN_EXEC, SOURCE_ALL, NULL);
    redirect_end_many();
}

const struct agent_host agent_host = {.on_start = join_at_exec};
