#include "source/text.h"

#include "base/memory.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void find_lines(struct source_text *text, uint32_t size)
{
    const char *bytes = text->bytes;
    uint32_t at = text_starts_with(bytes, BYTE_ORDER_MARK) ? (uint32_t)strlen(BYTE_ORDER_MARK) : 0;
    while (at < size) {
        VEC_PUSH(text->line_starts, at);
        while (at < size && bytes[at] != '\n' && bytes[at] != '\r')
            at++;
        at += bytes[at] == '\r' && bytes[at + 1] == '\n' ? 2 : 1;
    }
    VEC_PUSH(text->line_starts, size);
}

bool source_text_read(struct source_text *text, const char *path, struct error *error)
{
    *text = (struct source_text){0};
    /* Before opening it, since opening a device can act on it. */
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL(error, "%m");
    if (!S_ISREG(status.st_mode))
        return FAIL(error, "it is not a regular file");
    if (status.st_size > SOURCE_MAX_BYTES)
        return FAIL(error, "it is larger than the limit of %d MiB", SOURCE_MAX_BYTES >> 20);
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL(error, "%m");

    /* No further than its stated size, which is 0 for the endless files of /proc. */
    size_t size = 0, wanted = (size_t)status.st_size;
    text->bytes = xcalloc(wanted + 1, 1);
    ssize_t got = 0;
    while (size < wanted && (got = read(descriptor, text->bytes + size, wanted - size)) > 0)
        size += (size_t)got;
    bool ok = got >= 0 || FAIL(error, "%m");
    close(descriptor);
    if (ok)
        find_lines(text, (uint32_t)size);
    return ok;
}

void source_text_free(struct source_text *text)
{
    free(text->bytes);
    VEC_FREE(text->line_starts);
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

char *source_text_line(const struct source_text *text, size_t number)
{
    const char *at = text->bytes + text->line_starts.items[number - 1];
    const char *end = text->bytes + text->line_starts.items[number];
    while (end > at && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    bool cut = end - at > SOURCE_MAX_LINE_BYTES;
    if (cut) {
        end = at + SOURCE_MAX_LINE_BYTES;
        for (int step = 0; step < 3 && continues_character(*end); step++)
            end--;
    }

    char line[SOURCE_MAX_LINE_BYTES * sizeof "\\x00"], *line_end = line;
    for (; at < end; at++)
        line_end = *at ? mempcpy(line_end, at, 1) : stpcpy(line_end, "\\x00");
    stpcpy(line_end, cut ? "…" : "");
    return text_printable(line, "\t");
}
