#include "view/common/terminal.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { MIN_WIDTH = 60, MAX_WIDTH = 100000, FILE_WIDTH = 160 };

static const char *const style_codes[] = {
    [STYLE_STRONG] = "1",
    [STYLE_FAINT] = "2",
    [STYLE_FIGURE] = "1;36",
    [STYLE_SOURCE] = "32",
    [STYLE_NOTE] = "33",
    [STYLE_SERIES] = "36",
    "33",
    "35",
    "32",
    "34",
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

struct terminal terminal_open(FILE *stream)
{
    long width = strtol(variable("COLUMNS"), NULL, 10);
    struct winsize size;
    if (width <= 0)
        width = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
    return (struct terminal){
        .stream = stream,
        .width = width ? (size_t)MIN(MAX(width, MIN_WIDTH), MAX_WIDTH) : FILE_WIDTH,
        .colour = isatty(fileno(stream)) && !*variable("NO_COLOR") &&
                  strcmp(variable("TERM"), "dumb") != 0,
    };
}

size_t terminal_field(const struct terminal *terminal, enum style style, int width,
                      const char *text)
{
    char *printable = text_printable(text, "");
    size_t used = text_width(printable), field = MAX(used, (size_t)abs(width));
    int before = width > 0 ? (int)(field - used) : 0, after = (int)(field - used) - before;
    if (terminal->colour && style != STYLE_PLAIN && used)
        fprintf(terminal->stream, "%*s\033[%sm%s\033[m%*s", before, "", style_codes[style],
                printable, after, "");
    else
        fprintf(terminal->stream, "%*s%s%*s", before, "", printable, after, "");
    free(printable);
    return field;
}

size_t terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    size_t width = terminal_field(terminal, style, 0, text);
    free(text);
    return width;
}

void terminal_end_line(const struct terminal *terminal)
{
    fputc('\n', terminal->stream);
}

void terminal_line(const struct terminal *terminal, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    terminal_field(terminal, style, 0, text);
    fputc('\n', terminal->stream);
    free(text);
}

/* The bytes of the first line. A word that is too long is not broken: it may be a path. */
static size_t line_length(const char *text, size_t width)
{
    size_t whole = strcspn(text, "\n"), fits = text_prefix(text, width);
    if (whole <= fits)
        return whole;
    const char *space = memrchr(text, ' ', fits + 1);
    return space ? (size_t)(space - text) : strcspn(text, " \n");
}

void terminal_wrap(const struct terminal *terminal, enum style style, const char *text,
                   size_t indent)
{
    char *printable = text_printable(text, "\n");
    for (const char *line = printable;;) {
        size_t length = line_length(line, terminal->width - indent);
        terminal_print(terminal, style, "%.*s", (int)length, line);
        terminal_end_line(terminal);
        if (!line[length])
            break;
        line += length + 1;
        fprintf(terminal->stream, "%*s", (int)indent, "");
    }
    free(printable);
}

void terminal_paragraph(const struct terminal *terminal, enum style style, int indent,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    terminal_wrap(terminal, style, text, terminal_field(terminal, STYLE_PLAIN, indent, ""));
    free(text);
}
