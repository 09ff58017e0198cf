#include "compare/run.h"

#include "base/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 16384, EXCERPT_BYTES = 60, TAIL_BYTES = 600, TAIL_LINES = 4 };

/* If a standard stream is closed, its number must not go to a file that is later moved there. */
static int above_standard(int file)
{
    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return moved;
}

bool stream_create(int *file, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    char *path = xasprintf("%s/cairn-XXXXXX", folder);
    int created = mkstemp(path);
    if (created >= 0)
        unlink(path);
    *file = created >= 0 ? above_standard(created) : -1;
    if (*file < 0)
        error_format(error, "cannot make a file in %s: %m; set TMPDIR to another folder", folder);
    free(path);
    return *file >= 0;
}

static bool copy_all(int from, int to)
{
    char chunk[CHUNK_BYTES];
    ssize_t size;
    while ((size = read(from, chunk, sizeof chunk)) > 0)
        if (write(to, chunk, (size_t)size) != size)
            return false;
    return size == 0;
}

bool stream_open_input(const char *path, int *file, struct error *error)
{
    int source = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    struct stat status;
    if (source < 0 || fstat(source, &status) != 0)
        return FAIL(error, "cannot read %s: %m", path);
    /* A device such as /dev/zero has no end. */
    if (S_ISREG(status.st_mode) || (S_ISCHR(status.st_mode) && !isatty(source))) {
        *file = above_standard(source);
        return true;
    }
    bool succeeded = stream_create(file, error) &&
                     (copy_all(source, *file) || FAIL(error, "cannot copy %s: %m", path));
    close(source);
    return succeeded;
}

void stream_close(int *file)
{
    if (*file >= 0)
        close(*file);
    *file = -1;
}

static size_t read_at(int file, char *bytes, size_t size, off_t offset)
{
    ssize_t got = pread(file, bytes, size, offset);
    return got > 0 ? (size_t)got : 0;
}

/* Up to `size` bytes as text, in which a zero byte is a question mark. */
static char *read_text(int file, size_t size, off_t offset)
{
    char *text = xcalloc(size + 1, 1);
    for (size_t i = read_at(file, text, size, offset); i--;)
        if (!text[i])
            text[i] = '?';
    return text;
}

/* The part of a line around the byte at `offset`. */
static char *read_excerpt(int file, off_t line_start, off_t offset)
{
    off_t start = MAX(line_start, offset - EXCERPT_BYTES / 2);
    char *text = read_text(file, EXCERPT_BYTES, start);
    int length = (int)strcspn(text, "\n");
    const char *ending = length == EXCERPT_BYTES ? "…" : text[length] ? "" : " (no newline)";
    char *excerpt =
        *text ? xasprintf("%s%.*s%s", start > line_start ? "…" : "", length, text, ending) : NULL;
    free(text);
    return excerpt;
}

bool streams_differ(int expected, int found, struct mismatch *mismatch)
{
    char a[CHUNK_BYTES], b[CHUNK_BYTES];
    unsigned long line = 1;
    off_t offset = 0, line_start = 0;
    for (size_t same = CHUNK_BYTES; same == CHUNK_BYTES;) {
        size_t a_size = read_at(expected, a, sizeof a, offset);
        size_t b_size = read_at(found, b, sizeof b, offset);
        for (same = 0; same < MIN(a_size, b_size) && a[same] == b[same]; same++) {
            if (a[same] == '\n') {
                line++;
                line_start = offset + (off_t)same + 1;
            }
        }
        if (same < CHUNK_BYTES && same == a_size && same == b_size)
            return false;
        offset += (off_t)same;
    }
    if (mismatch)
        *mismatch = (struct mismatch){line, read_excerpt(expected, line_start, offset),
                                      read_excerpt(found, line_start, offset)};
    return true;
}

char *stream_last_lines(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *text = read_text(file, TAIL_BYTES, MAX(0, size - TAIL_BYTES)), *start = strchr(text, 0);
    while (start > text && start[-1] == '\n')
        *--start = 0;
    for (int lines = 1; start > text && (start[-1] != '\n' || lines++ < TAIL_LINES);)
        start--;
    return memmove(text, start, strlen(start) + 1);
}
