#include "cli/commands.h"

const struct option_spec option_help = {.name = "help", .letter = 'h', .help = "show this help"};

extern const struct command record_command, report_command, top_command, tree_command,
    export_command, help_command;

const struct command *const commands[] = {
    &record_command, &report_command, &top_command, &tree_command,
    &export_command, &help_command,   NULL};
