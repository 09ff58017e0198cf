/* Reads text as people save it: a byte-order mark, CRLF or CR, blank lines and trailing spaces are
 * passed over, and the last line needs no newline. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "format/import/common/input.h"
#include "symbol/elf/elf_image.h"

struct lines {
    struct bytes rest;
    size_t number; /* of the latest line, from 1 */
    VEC(char) copy;
    char ending;
    bool is_unended; /* the latest line had no newline */
    bool met_zero_byte;
    struct input *input;  /* that has more of the text; or NULL */
    struct error failure; /* of the input */
};

struct lines lines_begin(struct bytes text);

/* Reads the input piece by piece. If its compressed data is cut, the last whole line ends it. */
struct lines lines_begin_input(struct input *input);

/* The caller may change the line, which lasts until the next call. NULL at the end of the text,
 * at a zero byte, and if the input fails. */
char *lines_next(struct lines *lines);
/* The same, but it passes over lines that start with one of the signs. */
char *lines_next_uncommented(struct lines *lines, const char *signs);

/* Frees the reader. Fails if `ok` is false or the text had no proper end, and adds the line to the
 * error. */
bool lines_end(struct lines *lines, bool ok, struct error *error);

/* The same for a look at a file's start, which needs no message. */
bool lines_end_trial(struct lines *lines, bool fits);

/* Those below move `*at` past spaces and what they take. If they fail, it stays. */

bool take_word(char **at, const char *word);

/* Decimal, or hexadecimal after "0x". It has to fit in 64 bits. */
bool take_number(char **at, uint64_t *number);

/* Likewise, but hexadecimal without "0x". */
bool take_hex(char **at, uint64_t *number);

/* Like take_number, but a failure has a message, and a value must be below 2^63. */
bool take_value(char **at, uint64_t *value, struct error *error);

/* Fails with a message that shows the start of what is at `at`. */
bool expected(const char *what, const char *at, struct error *error);

static inline char *skip_spaces(char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}
