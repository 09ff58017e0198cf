/* Help, made from the table of commands. */
#pragma once

#include "cli/commands.h"

#include <stdio.h>

extern const struct command help_command;

void help_print_overview(FILE *stream);
void help_print_command(const struct command *command);

/* Its help, with its choices and whether it repeats. The caller frees it. */
char *help_describe_option(const struct option_spec *spec);
