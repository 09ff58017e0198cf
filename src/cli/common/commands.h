/* The table of commands, from which parsing and all help come. Each command's file describes it and
 * its own options. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

enum { STATUS_OK = 0, STATUS_FAILURE = 1, STATUS_USAGE = 2, STATUS_RECORDER_FAILURE = 125 };

/* With this status, the process dies of the signal once it has printed everything. A shell stops a
 * script at Ctrl-C only if the command died of it. */
static inline int status_of_signal(int signal)
{
    return -signal;
}

/* Its address identifies it. */
struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what help calls its value; NULL for a flag */
    const char *help;
    const char *(*make_help)(void); /* in place of `help`, for a text that comes from a table */
    const char *const *choices;     /* if set, the values allowed, up to a NULL */
    bool repeats;                   /* all values count; otherwise the last one does */
    bool joins;                     /* those that repeat make one value, with a line for each */
};

static inline const char *option_help_text(const struct option_spec *spec)
{
    return spec->help ? spec->help : spec->make_help();
}

struct option_use {
    const struct option_spec *option;
    const char *value; /* "" for a flag */
};

/* A parsed command line. The texts are argv's. */
struct arguments {
    const struct command *command;
    VEC(struct option_use) uses;
    VEC(char *) joined; /* the values that are not */
    char **operands;    /* up to a NULL */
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

#define OUTPUT_OPTION(text)                                              \
    {                                                                    \
        .name = "output", .letter = 'o', .value = "FILE", .help = (text) \
    }

/* For `return USAGE_ERROR(error, "--height goes from 1 to %d", MAX_HEIGHT);` */
#define USAGE_ERROR(error, ...) (error_format(error, __VA_ARGS__), STATUS_USAGE)

extern const struct option_spec option_help;
extern const struct command *const commands[]; /* up to a NULL */
