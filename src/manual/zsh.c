/* Calls of zsh's _arguments and _describe, which zshcompsys(1) explains. */
#include "manual/manual.h"

#include <string.h>

/* Within single quotes, and within a field of a specification. */
static void write_text(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stream);
        else
            fprintf(stream, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void write_value(FILE *stream, const struct value *value)
{
    static const char *const actions[] = {[VALUE_TEXT] = "_guard \"^-*\"",
                                          [VALUE_WORD] = "compadd --",
                                          [VALUE_KEY] = "compadd -S = --",
                                          [VALUE_LIST] = "_sequence compadd -",
                                          [VALUE_FILE] = "_files",
                                          [VALUE_FOLDER] = "_files -/",
                                          [VALUE_PID] = "_pids",
                                          [VALUE_PROGRAM] = " _command_names -e",
                                          [VALUE_COMMAND] = "_cairn_commands"};
    fputc(':', stream);
    write_text(stream, value->name);
    fprintf(stream, ":%s", actions[value->kind]);
    value_write_words(stream, value);
}

static void write_option(FILE *stream, const struct option_spec *spec)
{
    fputs(" \\\n      ", stream);
    if (spec->repeats)
        fputs("'*'", stream);
    else if (spec->letter)
        fprintf(stream, "'(-%c --%s)'", spec->letter, spec->name);
    if (spec->letter)
        fprintf(stream, "{-%c%s,", spec->letter, spec->value ? "+" : "");
    fprintf(stream, "--%s%s%s'[", spec->name, spec->value ? "=" : "", spec->letter ? "}" : "");
    write_text(stream, option_help_text(spec));
    fputc(']', stream);
    if (spec->value) {
        struct value value = value_of_option(spec);
        write_value(stream, &value);
    }
    fputc('\'', stream);
}

static void write_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "  %s)\n    _arguments -s -S :", command->name);
    for (const struct option_spec *const *spec = command->options; *spec; spec++)
        write_option(stream, *spec);
    write_option(stream, &option_help);
    value_list operands = values_of_operands(command);
    VEC_EACH (operand, operands) {
        bool ends_options = operand->kind == VALUE_PROGRAM;
        fprintf(stream, " \\\n      '%s", ends_options ? "(-)" : operand->repeats ? "*" : "");
        write_value(stream, operand);
        fputs(ends_options ? "' '*::arguments:_normal'" : "'", stream);
    }
    VEC_FREE(operands);
    fputs("\n    ;;\n", stream);
}

void zsh_write_tables(FILE *stream)
{
    fputs("_cairn_commands() {\n  local -a summaries=(\n", stream);
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(stream, "    '%s:", (*command)->name);
        write_text(stream, (*command)->summary);
        fputs("'\n", stream);
    }
    fputs("  )\n  _describe command summaries\n}\n\n_cairn_arguments() {\n  case $words[1] in\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        write_command(stream, *command);
    fputs("  esac\n}\n", stream);
}
