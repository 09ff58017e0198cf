#include "compare/compare.h"

#include "base/memory.h"
#include "record/target/launch.h"

#include <string.h>

static bool is_name_taken(const variant_list *variants, const struct variant *last)
{
    for (const struct variant *other = variants->items; other < last; other++)
        if (strcmp(other->name, last->name) == 0)
            return true;
    return false;
}

static void make_name_unique(const variant_list *variants, struct variant *last)
{
    char *stem = xstrdup(last->name);
    for (int number = 2; is_name_taken(variants, last); number++) {
        free(last->name);
        last->name = xasprintf("%s-%d", stem, number);
    }
    free(stem);
}

static bool add_allocators(variant_list *variants, const struct comparison_options *options,
                           struct error *error)
{
    /* A single word that names no program and has spaces is a command for the shell. */
    char *const *program = options->program;
    struct error missing;
    bool exists = launch_check(program[0], &(int){0}, &missing);
    if (!exists && (program[1] || !strchr(program[0], ' ')))
        return FAIL(error, "%s", missing.message);

    char *scratch_path = xasprintf("%s/.probe.cairn", options->folder);
    bool succeeded = true;
    for (char *const *wanted = options->allocators; succeeded && *wanted; wanted++) {
        size_t index = VEC_PUSH(*variants, (struct variant){.argv = exists ? program : NULL,
                                                            .script = exists ? NULL : program[0]});
        succeeded = allocator_apply(&variants->items[index], *wanted, scratch_path, error);
        make_name_unique(variants, &variants->items[index]);
    }
    free(scratch_path);
    return succeeded;
}

bool variants_make(variant_list *variants, const struct comparison_options *options,
                   struct error *error)
{
    if (options->allocators)
        return add_allocators(variants, options, error);
    for (char *const *command = options->commands; *command; command++)
        VEC_PUSH(*variants, (struct variant){.name = xasprintf("%c", 'A' + (int)variants->count),
                                             .script = *command});
    return true;
}
