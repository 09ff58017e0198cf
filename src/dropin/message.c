#include "dropin/message.h"

#include "agent/text.h"
#include "agent/timer_signal.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat original;

void message_prepare(void)
{
    SYSTEM_CALL(SYS_fstat, STDERR_FILENO, &original);
}

bool text_join(char *out, size_t size, const char *const *parts)
{
    const char *end = out + size;
    size_t length = 0;
    for (; *parts; parts++) {
        length += strlen(*parts);
        out = text_append(out, end, *parts);
    }
    return length < size;
}

struct digits digits_of(uint64_t number, size_t width)
{
    struct digits plain, padded;
    size_t length = (size_t)(text_append_number(plain.text, plain.text + sizeof plain, number) -
                             plain.text),
           zeros = width > length ? width - length : 0;
    memset(padded.text, '0', zeros);
    text_append(padded.text + zeros, padded.text + sizeof padded, plain.text);
    return padded;
}

void message_write(const char *const *parts)
{
    static char line[2 * PATH_MAX];
    struct stat now = {0};
    if (SYSTEM_CALL(SYS_fstat, STDERR_FILENO, &now) != 0 || now.st_dev != original.st_dev ||
        now.st_ino != original.st_ino)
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
