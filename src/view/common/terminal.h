/* Text for people. Whatever is printed through here is made harmless first. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct terminal {
    FILE *stream;
    size_t width; /* in columns */
    bool colour;
};

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_FIGURE,
    STYLE_SOURCE,
    STYLE_NOTE,
    STYLE_SERIES, /* the first of a chart's five */
};

/* The width is $COLUMNS, or the terminal's, or a generous one for a file or a pipe. */
struct terminal terminal_open(FILE *stream);

/* Returns the columns taken. A newline is spelled out like any control character. */
size_t terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, and ends the line. */
void terminal_line(const struct terminal *terminal, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Prints text at the right of a field, or at the left if `width` is negative. */
size_t terminal_field(const struct terminal *terminal, enum style style, int width,
                      const char *text);

void terminal_end_line(const struct terminal *terminal);

/* Prints lines of words from column `indent`, where the cursor is, and ends the last one. */
void terminal_wrap(const struct terminal *terminal, enum style style, const char *text,
                   size_t indent);
/* The same from the start of a line, which it indents. */
void terminal_paragraph(const struct terminal *terminal, enum style style, int indent,
                        const char *format, ...) __attribute__((format(printf, 4, 5)));

/* The columns left on a line after `used`. */
static inline size_t terminal_room(const struct terminal *terminal, size_t used)
{
    return terminal->width > used ? terminal->width - used : 0;
}

/* A labelled run of facts, which follow each other on a line and move whole to the next. */
enum { FACTS_INDENT = 7 };

struct facts {
    const struct terminal *terminal;
    size_t used; /* columns */
};

/* The label may be empty, to go on under an earlier one. End the line afterwards. */
struct facts facts_begin(const struct terminal *terminal, const char *label);

void facts_add(struct facts *facts, const char *before, const char *figure, const char *after);

/* The same, but if `is_optional` the fact is left out rather than begin another line. */
void facts_offer(struct facts *facts, bool is_optional, const char *before, const char *figure,
                 const char *after);
