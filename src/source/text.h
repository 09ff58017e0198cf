/* The lines of a source file, numbered as compilers number them: LF, CRLF and CR each end one. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

#define SOURCE_MAX_BYTES (64 << 20)
#define SOURCE_MAX_LINE_BYTES 1000

struct source_text {
    char *bytes;
    VEC(uint32_t) line_starts; /* and, last, the end of the bytes */
};

/* Reads only regular files, and never waits for one. A failure leaves a text with no lines. */
bool source_text_read(struct source_text *text, const char *path, struct error *error);
void source_text_free(struct source_text *text);

static inline size_t source_text_lines(const struct source_text *text)
{
    return text->line_starts.count ? text->line_starts.count - 1 : 0;
}

/* A line, from 1, without its ending. It is printable but for tabs, and ends in an ellipsis if it
 * was cut at SOURCE_MAX_LINE_BYTES. The caller frees it. */
char *source_text_line(const struct source_text *text, size_t number);
