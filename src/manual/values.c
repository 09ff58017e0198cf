#include "manual/manual.h"

#include "base/memory.h"
#include "cli/common/arguments.h"
#include "cli/common/reading.h"

#include <string.h>

static const char *const allocators[] = {"glibc",    "tcmalloc", "jemalloc",
                                         "mimalloc", "default",  NULL};
static const char *const instants[] = {"peak", "end", NULL};

static const struct value known_values[] = {
    {"FILE", .kind = VALUE_FILE},
    {"FILES", .kind = VALUE_FILE},
    {"OLD", .kind = VALUE_FILE},
    {"NEW", .kind = VALUE_FILE},
    {"PROGRAM", .kind = VALUE_FILE},
    {"PATH", .kind = VALUE_FILE},
    {"FOLDER", .kind = VALUE_FOLDER},
    {"PID", .kind = VALUE_PID},
    {"WHEN", VALUE_WORD, .words = instants},
    {"METRIC=LIMIT", VALUE_KEY, .words = metric_names},
    {"[METRIC=]LIMIT", VALUE_KEY, .words = metric_names},
};

static struct value value_named(const char *name, size_t length)
{
    struct value value = {0};
    snprintf(value.name, sizeof value.name, "%.*s", (int)length, name);
    for (size_t i = 0; i < COUNT_OF(known_values); i++)
        if (strcmp(known_values[i].name, value.name) == 0)
            return known_values[i];
    return value;
}

struct value value_of_option(const struct option_spec *spec)
{
    struct value value = value_named(spec->value, strlen(spec->value));
    const char *const *words = spec == &option_metric ? metric_names : spec->choices;
    if (words) {
        value.kind = VALUE_WORD;
        value.words = words;
    } else if (strcmp(spec->name, "allocators") == 0) {
        value.kind = VALUE_LIST;
        value.words = allocators;
    }
    return value;
}

value_list values_of_operands(const struct command *command)
{
    value_list values = {0};
    if (command->runs_program) {
        VEC_PUSH(values, (struct value){"PROGRAM", .kind = VALUE_PROGRAM});
        return values;
    }
    static const char punctuation[] = " [].";
    for (const char *word = command->operands; *(word += strspn(word, punctuation));) {
        size_t length = strcspn(word, punctuation);
        struct value value = value_named(word, length);
        word += length;
        if (command == &help_command)
            value.kind = VALUE_COMMAND;
        value.repeats = *word == '.';
        VEC_PUSH(values, value);
    }
    return values;
}

void value_write_words(FILE *stream, const struct value *value)
{
    for (const char *const *word = value->words; word && *word; word++)
        fprintf(stream, " %s", *word);
}
