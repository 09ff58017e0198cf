#include "cli/commands.h"

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPTIONS(...) ((const enum option_id[]){__VA_ARGS__, OPTION_END})

const struct option_spec option_specs[OPTION_COUNT] = {
    [OPTION_HELP] = {.name = "help", .letter = 'h', .help = "show this help"},
};

const struct command commands[] = {
    {
        .name = "help",
        .operands = "[COMMAND]",
        .max_operands = 1,
        .summary = "show how to use a command",
        .description = "Lists the commands, or describes one.",
        .examples = TEXTS("cairn help top"),
        .options = OPTIONS(OPTION_END),
        .run = run_help,
    },
    {0},
};
