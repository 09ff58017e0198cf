/* The table of commands and options, from which parsing and all help come. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

enum { STATUS_OK = 0, STATUS_FAILURE = 1, STATUS_USAGE = 2, STATUS_RECORDER_FAILURE = 125 };

enum option_id {
    OPTION_END, /* ends a list of options */
    OPTION_HELP,
    OPTION_JSON,
    OPTION_METRIC,
    OPTION_PROCESS,
    OPTION_THREAD,
    OPTION_FOCUS,
    OPTION_IGNORE,
    OPTION_ALLOC_FN,
    OPTION_KEEP_WRAPPERS,
    OPTION_THRESHOLD,
    OPTION_ROWS,
    OPTION_BY,
    OPTION_CUM,
    OPTION_HISTOGRAMS,
    OPTION_CALLERS,
    OPTION_LINES,
    OPTION_DEPTH,
    OPTION_FORMAT,
    OPTION_EXPORT_OUTPUT,
    OPTION_RECORD_OUTPUT,
    OPTION_QUIET,
    OPTION_NO_CHILDREN,
    OPTION_CHECKPOINT,
    OPTION_HEAP,
    OPTION_CPU,
    OPTION_HZ,
    OPTION_PID,
    OPTION_SYSTEM,
    OPTION_DURATION,
    OPTION_COUNT,
};

struct option_spec {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what help calls its value; NULL for a flag */
    const char *help;
    const char *const *choices; /* if set, the values allowed, up to a NULL */
    bool repeats;               /* all values count; otherwise the last one does */
};

/* A parsed command line. The texts are argv's. */
struct arguments {
    VEC(const char *) values[OPTION_COUNT]; /* each use of each option; "" for a flag */
    char **operands;                        /* up to a NULL */
    size_t operand_count;
};

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    size_t min_operands, max_operands;
    bool runs_program; /* options end at the first operand */
    const char *summary;
    const char *description;       /* paragraphs, which help wraps */
    const char *const *examples;   /* up to a NULL */
    const enum option_id *options; /* up to OPTION_END; all commands take --help as well */

    /* Returns the exit status. If it fills in the error, main prints that. */
    int (*run)(const struct arguments *arguments, struct error *error);
};

extern const struct option_spec option_specs[OPTION_COUNT];
extern const struct command commands[]; /* up to one without a name */

int run_record(const struct arguments *arguments, struct error *error);
int run_report(const struct arguments *arguments, struct error *error);
int run_top(const struct arguments *arguments, struct error *error);
int run_tree(const struct arguments *arguments, struct error *error);
int run_export(const struct arguments *arguments, struct error *error);
int run_help(const struct arguments *arguments, struct error *error);
