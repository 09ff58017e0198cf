/* Text from outside (names, paths, arguments) is any bytes. Output is UTF-8 in every locale. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A copy in which each byte of an invalid sequence, a control character or a change of writing
 * direction is spelled \xNN. The ASCII characters in `kept` stay as they are. */
char *text_printable(const char *text, const char *kept);

/* The number of terminal columns that printable text takes. */
size_t text_width(const char *text);

/* The number of bytes in the longest start of printable text that fits in `width` columns. */
size_t text_prefix(const char *text, size_t width);

/* Appends a line to a text from malloc, or to NULL. No newline follows the last. */
void text_add_line(char **text, const char *line);

/* What some editors put at the start of a UTF-8 file. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
