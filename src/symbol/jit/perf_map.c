#include "symbol/jit/perf_map.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINE = 64 << 10, MAX_CODE_BYTES = 64 << 20, MAX_FILE_BYTES = 1 << 30 };

static bool take_number(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks;
}

static void read_line(char *line, char *end, perf_map_visitor *visit, void *context)
{
    end -= end > line && end[-1] == '\r';
    *end = '\0';
    uint64_t start, size;
    if (take_number(&line, &start) && take_number(&line, &size) && *line &&
        size <= MAX_CODE_BYTES && start + size > start)
        visit(context, start, start + size, line);
}

void perf_map_read(int file, perf_map_visitor *visit, void *context)
{
    char *buffer = xmalloc(MAX_LINE);
    bool is_within_long_line = false;
    ssize_t size;
    for (off_t offset = 0;
         offset < MAX_FILE_BYTES && (size = pread(file, buffer, MAX_LINE, offset)) > 0;) {
        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', (size_t)(buffer + size - line)));
             line = end + 1) {
            if (!is_within_long_line)
                read_line(line, end, visit, context);
            is_within_long_line = false;
        }
        if (size < MAX_LINE)
            break;
        is_within_long_line = line == buffer;
        offset += is_within_long_line ? size : line - buffer;
    }
    free(buffer);
}
