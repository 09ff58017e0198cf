/* Reads a command line by the table of commands. Every failure here is a usage error. */
#pragma once

#include "cli/common/commands.h"

#include <stdio.h>

/* NULL on failure. */
const struct command *command_find(const char *name, struct error *error);

/* argv[0] is the command's name. Free the arguments even after a failure. */
bool arguments_parse(struct arguments *arguments, const struct command *command, int argc,
                     char **argv, struct error *error);
void arguments_free(struct arguments *arguments);

/* Whether the command has the option. */
bool arguments_allow(const struct arguments *arguments, const struct option_spec *option);

/* The option's last value, or NULL if it was not given. */
const char *arguments_text(const struct arguments *arguments, const struct option_spec *option);

static inline bool arguments_has(const struct arguments *arguments,
                                 const struct option_spec *option)
{
    return arguments_text(arguments, option);
}

typedef VEC(const char *) text_list;

/* Every value of the option. The caller frees the list. */
text_list arguments_all(const struct arguments *arguments, const struct option_spec *option);

/* The index of the option's value among its choices; 0 if it was not given. */
size_t arguments_choice(const struct arguments *arguments, const struct option_spec *option);

/* These leave the result as it is if the option was not given. A share is from 0 to 1. */
bool arguments_count(const struct arguments *arguments, const struct option_spec *option,
                     size_t *count, struct error *error);
bool arguments_share(const struct arguments *arguments, const struct option_spec *option,
                     double *share, struct error *error);
bool arguments_duration(const struct arguments *arguments, const struct option_spec *option,
                        uint64_t *ns, struct error *error);
bool arguments_size(const struct arguments *arguments, const struct option_spec *option,
                    uint64_t *bytes, struct error *error);

/* "a, b or c". The caller frees it. */
char *option_list_choices(const struct option_spec *spec);

/* Help, made from the table of commands. */
extern const struct command help_command;

void help_print_overview(FILE *stream);
void help_print_command(const struct command *command);

/* Its help, with its choices and whether it repeats. The caller frees it. */
char *help_describe_option(const struct option_spec *spec);
