#include "gperftools/library/message.h"

#include "agent/timer/timer_signal.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat original;

void message_prepare(void)
{
    SYSTEM_CALL(SYS_fstat, STDERR_FILENO, &original);
}

bool message_may_be_written(void)
{
    struct stat now = {0};
    return SYSTEM_CALL(SYS_fstat, STDERR_FILENO, &now) == 0 && now.st_dev == original.st_dev &&
           now.st_ino == original.st_ino;
}

void message_write(const char *const *parts)
{
    static char line[2 * PATH_MAX];
    if (!message_may_be_written())
        return;
    text_join(line, sizeof line, parts);
    size_t length = 0;
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == '\177')
            line[length] = '?';
    line[length] = '\n';
    long result = SYSTEM_CALL(SYS_write, STDERR_FILENO, line, length + 1);
    /* The signal that comes with either failure would end the program. */
    uint64_t raised = result == -EPIPE ? BIT_OF(SIGPIPE) : result == -EFBIG ? BIT_OF(SIGXFSZ) : 0;
    if (raised)
        SYSTEM_CALL(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof raised);
}
