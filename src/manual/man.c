/* Pages in the macros of man(7). */
#include "cli/common/arguments.h"
#include "manual/manual.h"

#include <ctype.h>

/* So that commands can be copied from the page, roff must not prettify these. */
static const char *const escapes[128] = {['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq",
                                         ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti"};

/* Ends the line. An empty line in the text begins a paragraph. */
static void write_text(FILE *stream, const char *text)
{
    for (const char *at = text; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stream);
        if (byte == '\n' && at[1] == '\n')
            fputs("\n.PP", stream);
        else if (isascii(byte) && escapes[byte])
            fputs(escapes[byte], stream);
        else
            fputc(byte, stream);
    }
    fputc('\n', stream);
}

static void write_option(FILE *stream, const struct option_spec *spec)
{
    fputs(".TP\n", stream);
    if (spec->letter)
        fprintf(stream, "\\fB\\-%c\\fR, ", spec->letter);
    fputs("\\fB\\-\\-", stream);
    for (const char *at = spec->name; *at; at++)
        fprintf(stream, "%s%c", *at == '-' ? "\\" : "", *at);
    if (spec->value)
        fprintf(stream, " \\fI%s", spec->value);
    fputs("\\fR\n", stream);
    char *text = help_describe_option(spec);
    write_text(stream, text);
    free(text);
}

void man_write_page(FILE *stream, const struct command *command)
{
    fputs(".\\\" -*- coding: UTF-8 -*-\n.TH CAIRN\\-", stream);
    for (const char *at = command->name; *at; at++)
        fputc(toupper(*at), stream);
    fprintf(stream,
            " 1 \"\" Cairn \"Cairn Manual\"\n.nr HY 0\n.nh\n.ad l\n.SH NAME\ncairn\\-%s \\- ",
            command->name);
    write_text(stream, command->summary);
    fprintf(stream, ".SH SYNOPSIS\n.B cairn %s\n[options] ", command->name);
    write_text(stream, command->operands);
    fputs(".SH DESCRIPTION\n", stream);
    write_text(stream, command->description);
    fputs(".SH OPTIONS\n", stream);
    for (const struct option_spec *const *spec = command->options; *spec; spec++)
        write_option(stream, *spec);
    write_option(stream, &option_help);
    fputs(".SH EXAMPLES\n.EX\n", stream);
    for (const char *const *example = command->examples; *example; example++)
        write_text(stream, *example);
    fputs(".EE\n.SH SEE ALSO\n.BR cairn (1)\n", stream);
}

void man_write_overview(FILE *stream)
{
    for (const struct command *const *command = commands; *command; command++) {
        fprintf(stream, ".TP 20\n.BR cairn\\-%s (1)\n", (*command)->name);
        write_text(stream, (*command)->summary);
    }
}
