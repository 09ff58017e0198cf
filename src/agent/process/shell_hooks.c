/* system, popen and wordexp start their shell inside glibc, with `environ`. If the program has
 * taken the agent out of that, the command is wrapped so that the first shell starts a second with
 * it. Changing `environ` instead would race with other threads. */
#include "agent/process/shell_hooks.h"

#include "agent/common/memory.h"
#include "agent/core/connection.h"
#include "agent/core/thread.h"
#include "agent/loader/next.h"
#include "agent/timer/timer_signal.h"
#include "base/text.h"
#include "wire/executable.h"

#include <fcntl.h>
#include <string.h>
#include <sys/single_threaded.h>

#define QUOTED_QUOTE "'\\''"

enum { MAX_ARGUMENT_BYTES = 128 << 10 }; /* the kernel's limit */

struct wrapped {
    const char *command;
    size_t mapped_size; /* 0 if it is the program's own text */
};

static char *put_quoted(char *out, const char *text)
{
    *out++ = '\'';
    for (; *text; text++)
        if (*text == '\'')
            out = stpcpy(out, QUOTED_QUOTE);
        else
            *out++ = *text;
    return stpcpy(out, "'");
}

static void unwrap(struct wrapped wrapped)
{
    if (wrapped.mapped_size)
        SYSTEM_CALL(SYS_munmap, wrapped.command, wrapped.mapped_size);
}

/* Whether a shell can run with the agent. If not, its loader must not find it in `environ`: so the
 * name is overwritten with separators, which moves nothing under other threads. */
static bool shell_can_take_agent(const struct injection *injection, char **environment)
{
    if (!process.is_sandboxed && executable_is_readable(injection->agent_path))
        return true;
    if (environment_is_injected(environment, injection))
        memset((char *)environment_get(environment, "LD_PRELOAD"), ':',
               strlen(injection->agent_path));
    if (thread_wants_children())
        connection_lose_event(WIRE_GAP_SHELL);
    return false;
}

static struct wrapped wrap(const char *command, char **environment)
{
    agent_ensure_started();
    const struct injection *injection = &connection.injection;
    struct wrapped unchanged = {command, 0};
    if (!injection->agent_path || !shell_can_take_agent(injection, environment) || !command ||
        !thread_wants_children() || environment_is_injected(environment, injection))
        return unchanged;

    size_t size = (strlen(command) + strlen(injection->agent_path)) * strlen(QUOTED_QUOTE) +
                  strlen(injection->ticket_entry) + 128;
    char *space = memory_map(size);
    if (!space)
        return unchanged;
    struct wrapped wrapped = {space, size};
    char *out = put_quoted(stpcpy(space, "export LD_PRELOAD="), injection->agent_path);
    out = stpcpy(stpcpy(out, "\"${LD_PRELOAD:+:$LD_PRELOAD}\" "), injection->ticket_entry);
    out = stpcpy(put_quoted(stpcpy(out, "; exec /bin/sh -c "), command), " sh");
    if (out - wrapped.command < MAX_ARGUMENT_BYTES)
        return wrapped;
    unwrap(wrapped);
    return unchanged;
}

int shell_run(struct launching_libc own, const char *command)
{
    struct wrapped wrapped = wrap(command, own.environment);
    struct revealed revealed = timer_signal_reveal(false);
    int status = own.functions->system(wrapped.command);
    timer_signal_conceal(revealed);
    unwrap(wrapped);
    return status;
}

FILE *shell_open(struct launching_libc own, const char *command, const char *mode)
{
    struct wrapped wrapped = wrap(command, own.environment);
    struct revealed revealed = timer_signal_reveal(true);
    FILE *stream = own.functions->popen(wrapped.command, mode);
    timer_signal_conceal(revealed);
    unwrap(wrapped);
    return stream;
}

EXPORT int system(const char *command)
{
    return shell_run(first_libc(), command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    return shell_open(first_libc(), command, mode);
}

static bool contains(const char *text, const char *part)
{
    while (*text && !text_starts_with(text, part))
        text++;
    return *text;
}

/* Its commands lie inside words that libc parses, so they cannot be wrapped. It gets another
 * `environ` instead, unless a thread could see that, or ${NAME=value} could change it. */
EXPORT int wordexp(const char *restrict words, wordexp_t *restrict result, int flags)
{
    agent_ensure_started();
    const struct injection *injection = &connection.injection;
    bool runs_shell = !(flags & WRDE_NOCMD) && (contains(words, "$(") || contains(words, "`"));
    if (!runs_shell || !injection->agent_path || !shell_can_take_agent(injection, environ) ||
        !thread_wants_children() || environment_is_injected(environ, injection))
        return next.wordexp(words, result, flags);

    bool is_private = __libc_single_threaded && !(contains(words, "${") && contains(words, "="));
    size_t size = environment_rewrite_size(environ, injection);
    void *space = is_private ? memory_map(size) : NULL;
    if (!space) {
        connection_lose_event(WIRE_GAP_SHELL);
        return next.wordexp(words, result, flags);
    }
    char **own = environ;
    environ = environment_rewrite(own, injection, true, space);
    int error = next.wordexp(words, result, flags);
    environ = own;
    SYSTEM_CALL(SYS_munmap, space, size);
    return error;
}
