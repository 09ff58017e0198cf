/* The table of commands, from which parsing and all help come. Each command's file describes it and
 * its own options. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

enum { STATUS_OK = 0, STATUS_FAILURE = 1, STATUS_USAGE = 2, STATUS_RECORDER_FAILURE = 125 };

/* Its address identifies it. */
struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what help calls its value; NULL for a flag */
    const char *help;
    const char *const *choices; /* if set, the values allowed, up to a NULL */
    bool repeats;               /* all values count; otherwise the last one does */
};

struct option_use {
    const struct option_spec *option;
    const char *value; /* "" for a flag */
};

/* A parsed command line. The texts are argv's. */
struct arguments {
    VEC(struct option_use) uses;
    char **operands; /* up to a NULL */
    size_t operand_count;
};

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    size_t min_operands, max_operands;
    bool runs_program; /* options end at the first operand */
    const char *summary;
    const char *description;                  /* paragraphs, which help wraps */
    const char *const *examples;              /* up to a NULL */
    const struct option_spec *const *options; /* up to a NULL; all commands take --help as well */

    /* Returns the exit status. If it fills in the error, main prints that. */
    int (*run)(const struct arguments *arguments, struct error *error);
};

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTIONS(...) ((const struct option_spec *const[]){__VA_ARGS__, NULL})

extern const struct option_spec option_help;
extern const struct command *const commands[]; /* up to a NULL */
