#include "gperftools/recorder/program_stderr.h"

#include "base/memory.h"
#include "base/text.h"
#include "wire/call_probe.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000 }; /* with a pipe that is full */

struct stderr_path {
    char text[32];
};

static struct stderr_path path_of(const struct target *target)
{
    struct stderr_path path;
    snprintf(path.text, sizeof path.text, "/proc/%u/fd/%d", target->pid, STDERR_FILENO);
    return path;
}

struct program_stderr program_stderr_find(const struct target *target)
{
    struct program_stderr stream = {0};
    if (stat(path_of(target).text, &stream.file) == 0)
        stream.target = target;
    return stream;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Opening a regular file again would give it a position of its own, and the program would write
 * over the line. A socket cannot be opened at all. Taking the descriptor is what Yama forbids. */
static int borrow(const struct program_stderr *stream)
{
    const struct target *target = stream->target;
    if (S_ISREG(stream->file.st_mode))
        return fcntl(MAILBOX_STDERR, F_DUPFD_CLOEXEC, 0);
    int descriptor = open(path_of(target).text, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return descriptor >= 0
               ? descriptor
               : (int)SYSCALL_IF_ALLOWED(SYS_pidfd_getfd, target->pidfd, STDERR_FILENO, 0);
}

void program_stderr_say(const struct program_stderr *stream, const char *line)
{
    struct stat now;
    if (!stream->target || stat(path_of(stream->target).text, &now) != 0 ||
        !is_same_file(&now, &stream->file))
        return;
    int descriptor = borrow(stream);
    if (descriptor < 0)
        return;
    char *printable = text_printable(line, "");
    if (fstat(descriptor, &now) == 0 && is_same_file(&now, &stream->file) &&
        poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, PATIENCE_MS) > 0)
        dprintf(descriptor, "%s\n", printable);
    free(printable);
    close(descriptor);
}
