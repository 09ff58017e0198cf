#include "cli/common/commands.h"

const struct option_spec option_help = {.name = "help", .letter = 'h', .help = "show this help"};

extern const struct command record_command, report_command, top_command, tree_command, list_command,
    graph_command, timeline_command, html_command, diff_command, compare_command, check_command,
    merge_command, symbolize_command, export_command, snapshot_command, watch_command, mark_command,
    holders_command, locks_command, help_command;

const struct command *const commands[] = {&record_command, &report_command,   &top_command,
                                          &tree_command,   &holders_command,  &locks_command,
                                          &list_command,   &graph_command,    &timeline_command,
                                          &html_command,   &diff_command,     &compare_command,
                                          &check_command,  &merge_command,    &symbolize_command,
                                          &export_command, &snapshot_command, &watch_command,
                                          &mark_command,   &help_command,     NULL};
