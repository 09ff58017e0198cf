#include "view/graph/graph.h"

#include "base/memory.h"
#include "os/output_file.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* dot's standard streams are files in memory, so neither side can block the other. */
enum { STREAM_COUNT = 3 };

static bool fail_with_complaint(FILE *complaints, int status, struct error *error)
{
    char line[400];
    rewind(complaints);
    if (fgets(line, sizeof line, complaints))
        return FAIL(error, "Graphviz's dot failed: %.*s", (int)strcspn(line, "\n"), line);
    if (WIFSIGNALED(status))
        return FAIL(error, "Graphviz's dot was ended by a signal: %s; try fewer nodes",
                    strsignal(WTERMSIG(status)));
    return FAIL(error, "Graphviz's dot failed with status %d", WEXITSTATUS(status));
}

static bool run_dot(FILE *const streams[STREAM_COUNT], const char *format, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAM_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, fileno(streams[i]), i);
    /* Left ignored by whatever started us, it would hide dot's status. */
    signal(SIGCHLD, SIG_DFL);
    char *format_option = xasprintf("-T%s", format);
    pid_t pid;
    int code =
        posix_spawnp(&pid, "dot", &actions, NULL, (char *[]){"dot", format_option, NULL}, environ);
    free(format_option);
    posix_spawn_file_actions_destroy(&actions);
    if (code == ENOENT)
        return FAIL(error,
                    "drawing %s needs Graphviz's 'dot', which is not on PATH; install the package "
                    "graphviz, or ask for the dot format and draw it elsewhere",
                    format);
    if (code)
        return FAIL(error, "cannot run Graphviz's 'dot': %s", strerror(code));

    int status;
    if (waitpid(pid, &status, 0) < 0)
        return FAIL(error, "cannot wait for Graphviz's 'dot': %m");
    return !status || fail_with_complaint(streams[STDERR_FILENO], status, error);
}

static bool deliver(FILE *content, const char *path, struct error *error)
{
    struct output_file file;
    if (!output_file_open(&file, path, error))
        return false;
    rewind(content);
    char buffer[1 << 16];
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, content));)
        fwrite(buffer, 1, size, file.stream);
    return output_file_commit(&file, error);
}

bool graphviz_write(const char *graph, const char *format, const char *path, struct error *error)
{
    FILE *streams[STREAM_COUNT];
    int count = 0;
    for (int descriptor; count < STREAM_COUNT; count++) {
        if ((descriptor = memfd_create("cairn-graph", MFD_CLOEXEC)) < 0)
            break;
        streams[count] = check_allocation(fdopen(descriptor, "w+"));
    }
    bool ok = count == STREAM_COUNT || FAIL(error, "cannot make a temporary file: %m");
    if (ok) {
        fputs(graph, streams[STDIN_FILENO]);
        ok = output_flush(streams[STDIN_FILENO], "a temporary file", error);
        rewind(streams[STDIN_FILENO]);
    }
    if (ok && strcmp(format, "dot") == 0)
        ok = deliver(streams[STDIN_FILENO], path, error);
    else if (ok)
        ok = run_dot(streams, format, error) && deliver(streams[STDOUT_FILENO], path, error);
    while (count--)
        fclose(streams[count]);
    return ok;
}
