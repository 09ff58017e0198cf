#include "cli/common/arguments.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/suggestion.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

/* getopt_long returns this plus the option's index for a long option. */
enum { FIRST_LONG_CODE = 256, MAX_OPTIONS = 64 };

const struct command *command_find(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        suggestion_consider(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        error_format(error, "unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    else
        error_format(error, "unknown command '%s'; 'cairn --help' lists the commands", name);
    return NULL;
}

/* A command's options in getopt_long's terms. */
struct grammar {
    const struct option_spec *specs[MAX_OPTIONS];
    struct option names[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 2];
    size_t count;
};

static void add_option(struct grammar *grammar, const struct option_spec *spec)
{
    size_t index = grammar->count++;
    assert(index < MAX_OPTIONS);
    grammar->specs[index] = spec;
    grammar->names[index] =
        (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                        FIRST_LONG_CODE + (int)index};
    if (spec->letter) {
        char *end = strchr(grammar->letters, 0);
        end[0] = spec->letter;
        end[1] = spec->value ? ':' : 0;
    }
}

static const struct option_spec *option_of_code(const struct grammar *grammar, int code)
{
    for (size_t i = 0; code && i < grammar->count; i++)
        if (code == grammar->names[i].val || code == grammar->specs[i]->letter)
            return grammar->specs[i];
    return NULL;
}

static bool reject_option(const struct command *command, const struct grammar *grammar,
                          const char *word, struct error *error)
{
    const struct option_spec *spec = option_of_code(grammar, optopt);
    if (spec && spec->value)
        return FAIL(error, "%s needs a value: --%s %s", word, spec->name, spec->value);
    if (spec)
        return FAIL(error, "--%s takes no value", spec->name);
    if (optopt)
        return FAIL(error, "unknown option '-%c'; 'cairn %s --help' lists the options", optopt,
                    command->name);

    char *name = check_allocation(strndup(word + 2, strcspn(word + 2, "=")));
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < grammar->count; i++)
        suggestion_consider(&suggestion, grammar->names[i].name);
    if (suggestion.best)
        error_format(error, "unknown option '--%s'; did you mean '--%s'?", name, suggestion.best);
    else
        error_format(error, "unknown option '--%s'; 'cairn %s --help' lists the options", name,
                     command->name);
    free(name);
    return false;
}

char *option_list_choices(const struct option_spec *spec)
{
    char *list = xstrdup(spec->choices[0]);
    for (const char *const *choice = spec->choices + 1; *choice; choice++) {
        char *longer = xasprintf("%s%s%s", list, choice[1] ? ", " : " or ", *choice);
        free(list);
        list = longer;
    }
    return list;
}

/* The index of the NULL if it is none of them. */
static size_t find_choice(const struct option_spec *spec, const char *value)
{
    size_t index = 0;
    while (spec->choices[index] && strcmp(spec->choices[index], value) != 0)
        index++;
    return index;
}

static bool check_choice(const struct option_spec *spec, const char *value, struct error *error)
{
    if (!spec->choices || spec->choices[find_choice(spec, value)])
        return true;
    char *list = option_list_choices(spec);
    error_format(error, "--%s takes %s, not '%s'", spec->name, list, value);
    free(list);
    return false;
}

static bool check_operands(const struct arguments *arguments, const struct command *command,
                           struct error *error)
{
    if (arguments->operand_count < command->min_operands)
        return FAIL(error, "an argument is missing; usage: cairn %s [options] %s", command->name,
                    command->operands);
    if (arguments->operand_count > command->max_operands)
        return FAIL(error, "unexpected argument '%s'; usage: cairn %s [options] %s",
                    arguments->operands[command->max_operands], command->name, command->operands);
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct command *command, int argc,
                     char **argv, struct error *error)
{
    *arguments = (struct arguments){.command = command};
    struct grammar grammar = {.letters = {command->runs_program ? '+' : 0}};
    add_option(&grammar, &option_help);
    for (const struct option_spec *const *spec = command->options; *spec; spec++)
        add_option(&grammar, *spec);

    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, grammar.letters, grammar.names, NULL)) != -1;) {
        const struct option_spec *spec = option_of_code(&grammar, code);
        if (!spec)
            return reject_option(command, &grammar, argv[optind - 1], error);
        const char *value = spec->value ? optarg : "";
        if (!check_choice(spec, value, error))
            return false;
        if (spec->joins && arguments_has(arguments, spec)) {
            char *lines = xasprintf("%s\n%s", arguments_text(arguments, spec), value);
            VEC_PUSH(arguments->joined, lines);
            value = lines;
        }
        VEC_PUSH(arguments->uses, (struct option_use){spec, value});
    }
    arguments->operands = argv + optind;
    arguments->operand_count = (size_t)(argc - optind);
    return arguments_has(arguments, &option_help) || check_operands(arguments, command, error);
}

void arguments_free(struct arguments *arguments)
{
    VEC_EACH (lines, arguments->joined)
        free(*lines);
    VEC_FREE(arguments->joined);
    VEC_FREE(arguments->uses);
}

bool arguments_allow(const struct arguments *arguments, const struct option_spec *option)
{
    for (const struct option_spec *const *spec = arguments->command->options; *spec; spec++)
        if (*spec == option)
            return true;
    return false;
}

const char *arguments_text(const struct arguments *arguments, const struct option_spec *option)
{
    for (size_t i = arguments->uses.count; i--;)
        if (arguments->uses.items[i].option == option)
            return arguments->uses.items[i].value;
    return NULL;
}

text_list arguments_all(const struct arguments *arguments, const struct option_spec *option)
{
    text_list values = {0};
    VEC_EACH (use, arguments->uses)
        if (use->option == option)
            VEC_PUSH(values, use->value);
    return values;
}

size_t arguments_choice(const struct arguments *arguments, const struct option_spec *option)
{
    const char *value = arguments_text(arguments, option);
    return value ? find_choice(option, value) : 0;
}

bool arguments_count(const struct arguments *arguments, const struct option_spec *option,
                     size_t *count, struct error *error)
{
    const char *text = arguments_text(arguments, option);
    return !text || count_parse(text, count) ||
           FAIL(error, "--%s takes a whole number, not '%s'", option->name, text);
}

bool arguments_share(const struct arguments *arguments, const struct option_spec *option,
                     double *share, struct error *error)
{
    const char *text = arguments_text(arguments, option);
    if (!text)
        return true;
    char *end;
    *share = strtod(text, &end) / 100;
    return (end != text && (!*end || strcmp(end, "%") == 0) && *share >= 0 && *share <= 1) ||
           FAIL(error, "--%s takes a percentage from 0 to 100, not '%s'", option->name, text);
}

bool arguments_duration(const struct arguments *arguments, const struct option_spec *option,
                        uint64_t *ns, struct error *error)
{
    const char *text = arguments_text(arguments, option);
    return !text || duration_parse(text, ns) ||
           FAIL(error, "--%s takes a time such as 500ms, 30s, 5m or 2h, not '%s'", option->name,
                text);
}

bool arguments_size(const struct arguments *arguments, const struct option_spec *option,
                    uint64_t *bytes, struct error *error)
{
    const char *text = arguments_text(arguments, option);
    return !text || size_parse(text, bytes) ||
           FAIL(error, "--%s takes a size such as 4096, 512K or 64MiB, not '%s'", option->name,
                text);
}
