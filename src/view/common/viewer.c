#include "view/common/viewer.h"

#include "base/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLLS = 100, POLL_MICROSECONDS = 10000 };

/* Returns an errno value. The viewer gets a session of its own and none of our streams, or it
 * would die with the terminal and keep a pipeline open. */
static int start(pid_t *pid, const char *program, const char *path)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawnp(pid, program, &actions, &attributes,
                            (char *[]){(char *)program, (char *)path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static bool run(const char *program, const char *path, struct error *error)
{
    /* Left ignored by whatever started us, it would hide the viewer's status. */
    signal(SIGCHLD, SIG_DFL);
    pid_t pid;
    int status = 0, code = start(&pid, program, path);
    if (code)
        return FAIL(error, "cannot run %s: %s; open %s yourself", program, strerror(code), path);
    for (int i = 0; i < POLLS && waitpid(pid, &status, WNOHANG) == 0; i++)
        usleep(POLL_MICROSECONDS);
    return !status || FAIL(error, "%s could not show %s; open it yourself", program, path);
}

bool viewer_open(const char *program, const char *path, struct error *error)
{
    /* An absolute path cannot be mistaken for an option or a web address. */
    char *absolute = realpath(path, NULL);
    if (!absolute)
        return FAIL(error, "cannot open %s: %m", path);
    const char *browsers = getenv("BROWSER");
    char *chosen = program ? xstrdup(program)
                   : browsers && *browsers
                       ? xasprintf("%.*s", (int)strcspn(browsers, ":"), browsers)
                       : xstrdup("xdg-open");
    bool ok = run(chosen, absolute, error);
    if (!ok && !program)
        error_add_context(error, "no viewer (BROWSER chooses one)");
    free(chosen);
    free(absolute);
    return ok;
}
