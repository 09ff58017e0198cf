/* The parts of the man pages and completions that come from the table of commands. */
#pragma once

#include "cli/common/commands.h"

#include <stdio.h>

void man_write_overview(FILE *stream);
void man_write_page(FILE *stream, const struct command *command);
void bash_write_tables(FILE *stream);
void zsh_write_tables(FILE *stream);

/* What a shell can offer for an option's value or an operand. It follows from the word by which
 * help calls the value, such as FILE or PID. */
enum value_kind {
    VALUE_TEXT, /* nothing can be offered */
    VALUE_WORD,
    VALUE_KEY,  /* a word, then = and any text */
    VALUE_LIST, /* words, with commas between */
    VALUE_FILE,
    VALUE_FOLDER,
    VALUE_PID,
    VALUE_PROGRAM, /* the rest of the line is that program's */
    VALUE_COMMAND, /* one of Cairn's */
};

struct value {
    char name[32];
    enum value_kind kind;
    const char *const *words; /* of a word, a key or a list, up to a NULL */
    bool repeats;
};

typedef VEC(struct value) value_list;

/* The option must take a value. */
struct value value_of_option(const struct option_spec *spec);

/* The caller frees the list. */
value_list values_of_operands(const struct command *command);

/* Each of its words, after a space. */
void value_write_words(FILE *stream, const struct value *value);
