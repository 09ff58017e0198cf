#include "cli/common/arguments.h"

#include "base/memory.h"
#include "view/common/terminal.h"

enum { HELP_WIDTH = 80, OPTION_WIDTH = 26 };

void help_print_overview(FILE *stream)
{
    fputs("Cairn is a profiler for native Linux programs.\n\n"
          "Usage: cairn COMMAND [options] ...\n"
          "       cairn --version\n\n"
          "Commands:\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-9s  %s\n", (*command)->name, (*command)->summary);
    fputs("\nStart with 'cairn record PROGRAM'. 'cairn help COMMAND' tells more.\n", stream);
}

char *help_describe_option(const struct option_spec *spec)
{
    char *choices = spec->choices ? option_list_choices(spec) : NULL;
    char *text = xasprintf("%s%s%s%s", option_help_text(spec), choices ? ": " : "",
                           choices ? choices : "", spec->repeats ? "; may be repeated" : "");
    free(choices);
    return text;
}

static void print_option(const struct terminal *terminal, const struct option_spec *spec)
{
    int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
    width += printf("--%s%s%s", spec->name, spec->value ? " " : "", spec->value ? spec->value : "");
    if (width >= OPTION_WIDTH) {
        putchar('\n');
        width = 0;
    }
    printf("%*s", OPTION_WIDTH - width, "");
    char *text = help_describe_option(spec);
    terminal_wrap(terminal, STYLE_PLAIN, text, OPTION_WIDTH);
    free(text);
}

void help_print_command(const struct command *command)
{
    struct terminal terminal = {.stream = stdout, .width = HELP_WIDTH};
    printf("Usage: cairn %s [options] %s\n\n", command->name, command->operands);
    terminal_wrap(&terminal, STYLE_PLAIN, command->description, 0);
    puts("\nOptions:");
    for (const struct option_spec *const *spec = command->options; *spec; spec++)
        print_option(&terminal, *spec);
    print_option(&terminal, &option_help);
    puts("\nExamples:");
    for (const char *const *example = command->examples; *example; example++)
        printf("  %s\n", *example);
}

static int run_help(const struct arguments *arguments, struct error *error)
{
    if (!arguments->operand_count) {
        help_print_overview(stdout);
        return STATUS_OK;
    }
    const struct command *command = command_find(arguments->operands[0], error);
    if (!command)
        return STATUS_USAGE;
    help_print_command(command);
    return STATUS_OK;
}

const struct command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .max_operands = 1,
    .summary = "show how to use a command",
    .description = "Lists the commands, or describes one.",
    .examples = TEXTS("cairn help top"),
    .options = OPTIONS(NULL),
    .run = run_help,
};
