#include "cli/common/running.h"

#include <string.h>

static int run_mark(const struct arguments *arguments, struct error *error)
{
    const char *name = arguments->operands[1];
    if (!*name || strlen(name) > CONTROL_MAX_MARK)
        return USAGE_ERROR(error, "a mark's name has from 1 to %d bytes, not %zu", CONTROL_MAX_MARK,
                           strlen(name));
    struct remote remote;
    int status = running_find(&remote, arguments, error);
    if (status != STATUS_OK)
        return status;
    return remote_mark(&remote, name, error) ? STATUS_OK : STATUS_FAILURE;
}

const struct command mark_command = {
    .name = "mark",
    .operands = "PID NAME",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "name the present instant of a recording",
    .description = "Puts a mark on the recording's timeline, with what every stack holds at this "
                   "moment. Reading commands take its name for --at, --from and --to." ABOUT_PID,
    .examples = TEXTS("cairn mark 4711 warmed-up"),
    .options = OPTIONS(NULL),
    .run = run_mark,
};
