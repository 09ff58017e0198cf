#include "cli/common/running.h"

#include "base/quantity.h"

int running_find(struct remote *remote, const struct arguments *arguments, struct error *error)
{
    const char *text = arguments->operands[0];
    size_t pid;
    if (!count_parse(text, &pid) || pid < 1 || pid > INT32_MAX)
        return USAGE_ERROR(error, "PID is the number of a process, not '%s'; 'pgrep NAME' finds it",
                           text);
    return remote_find(remote, (pid_t)pid, error) ? STATUS_OK : STATUS_FAILURE;
}
