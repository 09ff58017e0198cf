/* The parts of the man pages and completions that come from the table of commands. */
#pragma once

#include "cli/commands.h"

#include <stdio.h>

typedef VEC(const struct command *) command_list;

void man_write_overview(FILE *stream, const command_list *list);
void man_write_page(FILE *stream, const struct command *command);
void bash_write_tables(FILE *stream, const command_list *list);
void zsh_write_tables(FILE *stream, const command_list *list);
