#include "transform/merge.h"
#include "base/bulk_memory.h"
#include "base/memory.h"
#include "cli/common/reading.h"
#include "format/import/import.h"
#include "os/output_file.h"
#include "profile/file.h"
#include "view/common/labels.h"
#include "view/common/progress.h"

#include <string.h>

static const struct option_spec option_output = OUTPUT_OPTION("write the sum to FILE (required)");

static bool add_file(struct series_set *set, const char *path, const struct import_options *options,
                     struct error *error)
{
    struct profile profile;
    if (!profile_load(&profile, path, options, error))
        return false;
    bool ok = series_set_add(set, &profile, error);
    if (!ok)
        error_add_context(error, "cannot merge %s", path);
    profile_free(&profile);
    return ok;
}

static void print_outcome(const struct profile *sum, size_t count, const char *path)
{
    struct terminal terminal = terminal_open(stderr);
    terminal_line(&terminal, STYLE_PLAIN, "Merged %s profile%s into %s.", figure_count(count).text,
                  count == 1 ? "" : "s", path);
    print_notes(&terminal, &sum->notes);
}

static int run_merge(const struct arguments *arguments, struct error *error)
{
    const char *path = arguments_text(arguments, &option_output);
    if (!path)
        return USAGE_ERROR(error,
                           "merge needs a file to write, as in 'cairn merge *.cairn -o all.cairn'");
    if (!output_file_check(path, error))
        return STATUS_FAILURE;
    struct import_options options = {.binary = arguments_text(arguments, &option_binary)};
    bulk_memory_begin();
    struct series_set set = {0};
    bool ok = true;
    struct notes notes = {0};
    size_t count = arguments->operand_count;
    const char **paths = xcalloc(count, sizeof *paths);
    memcpy(paths, arguments->operands, count * sizeof *paths);
    count = profile_paths_drop_twins(paths, count, true, &notes);
    for (size_t i = 0; ok && i < count; i++) {
        progress_show("Merging");
        ok = add_file(&set, paths[i], &options, error);
    }
    struct profile sum;
    ok &= series_set_finish(&set, &sum, ok ? error : &(struct error){0});
    ok = ok && profile_write(&sum, path, error);
    progress_show(NULL);
    notes_add_all(&sum.notes, &notes);
    if (ok)
        print_outcome(&sum, count, path);
    notes_free(&notes);
    free(paths);
    profile_free(&sum);
    return ok ? STATUS_OK : STATUS_FAILURE;
}

const struct command merge_command = {
    .name = "merge",
    .operands = "FILES...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "add profiles up into one",
    .description = "Writes an ordinary profile in which every metric is the sum over the files. "
                   "Processes and threads of one name become one, and the timeline is left out. "
                   "The intervals of one recording join into a longer one.",
    .examples = TEXTS("cairn merge tests/*.cairn -o all.cairn"),
    .options = OPTIONS(&option_output, &option_binary),
    .run = run_merge,
};
