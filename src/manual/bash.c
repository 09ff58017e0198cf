/* packaging/completion.bash says what the tables mean. */
#include "manual/manual.h"

static void write_value(FILE *stream, const struct value *value)
{
    static const char *const kinds[] = {
        [VALUE_TEXT] = "text", [VALUE_WORD] = "word",       [VALUE_KEY] = "key",
        [VALUE_LIST] = "list", [VALUE_FILE] = "file",       [VALUE_FOLDER] = "folder",
        [VALUE_PID] = "pid",   [VALUE_PROGRAM] = "program", [VALUE_COMMAND] = "command"};
    fprintf(stream, "'%s", kinds[value->kind]);
    value_write_words(stream, value);
    fputc('\'', stream);
}

static void write_spelling(FILE *stream, const char *dashes, const char *name,
                           const struct option_spec *spec)
{
    fprintf(stream, "            [%s%s]=", dashes, name);
    if (spec->value) {
        struct value value = value_of_option(spec);
        write_value(stream, &value);
    }
    fputc('\n', stream);
}

static void write_option(FILE *stream, const struct option_spec *spec)
{
    write_spelling(stream, "--", spec->name, spec);
    if (spec->letter)
        write_spelling(stream, "-", (char[]){spec->letter, 0}, spec);
}

static void write_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "    %s)\n        options=(\n", command->name);
    for (const struct option_spec *const *spec = command->options; *spec; spec++)
        write_option(stream, *spec);
    write_option(stream, &option_help);
    fputs("        )\n", stream);
    value_list operands = values_of_operands(command);
    VEC_EACH (operand, operands) {
        fputs(operand->repeats ? "        rest=" : "        operands+=(", stream);
        write_value(stream, operand);
        fputs(operand->repeats ? "\n" : ")\n", stream);
    }
    VEC_FREE(operands);
    fputs("        ;;\n", stream);
}

void bash_write_tables(FILE *stream)
{
    fputs("_cairn_describe() {\n    commands='", stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, " %s", (*command)->name);
    fputs("'\n    case $1 in\n", stream);
    for (const struct command *const *command = commands; *command; command++)
        write_command(stream, *command);
    fputs("    esac\n}\n", stream);
}
