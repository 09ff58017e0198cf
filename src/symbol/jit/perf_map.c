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

static void read_line(char *line, char *end, uint64_t offset, perf_map_visitor *visit,
                      void *context)
{
    end -= end > line && end[-1] == '\r';
    *end = '\0';
    uint64_t start, size;
    if (take_number(&line, &start) && take_number(&line, &size) && *line &&
        size <= MAX_CODE_BYTES && start + size > start)
        visit(context, &(struct perf_map_line){start, start + size, offset, line});
}

uint64_t perf_map_read(int file, uint64_t from, uint64_t before, perf_map_visitor *visit,
                       void *context)
{
    char *buffer = xmalloc(MAX_LINE);
    bool is_within_long_line = false;
    uint64_t offset = from;
    for (ssize_t size = MAX_LINE; size == MAX_LINE && offset < before && offset < MAX_FILE_BYTES &&
                                  (size = pread(file, buffer, MAX_LINE, (off_t)offset)) > 0;) {
        char *line = buffer;
        for (char *end;
             offset < before && (end = memchr(line, '\n', (size_t)(buffer + size - line)));
             line = end + 1) {
            if (!is_within_long_line)
                read_line(line, end, offset, visit, context);
            is_within_long_line = false;
            offset += (uint64_t)(end + 1 - line);
        }
        is_within_long_line = line == buffer && size == MAX_LINE;
        offset += is_within_long_line ? MAX_LINE : 0;
    }
    free(buffer);
    return offset;
}
