#include "base/output_file.h"
#include "cli/reading.h"
#include "format/folded.h"
#include "view/labels.h"

#include <string.h>

static const struct option_spec option_format = {
    .name = "format", .value = "NAME", .help = "the format to write", .choices = TEXTS("folded")};
static const struct option_spec option_output = {
    .name = "output",
    .letter = 'o',
    .value = "FILE",
    .help = "write to FILE instead of the standard output"};

static bool write_export(const struct query *query, const char *path, struct error *error)
{
    if (!path || strcmp(path, "-") == 0) {
        folded_write(query, stdout);
        return output_flush(stdout, "the standard output", error);
    }
    struct output_file file;
    if (!output_file_open(&file, path, error))
        return false;
    folded_write(query, file.stream);
    return output_file_commit(&file, error);
}

/* The format has no room for them. */
static void print_notes_aside(const struct query *query)
{
    struct terminal terminal = terminal_open(stderr);
    struct notes notes = notes_collect(query);
    print_notes(&terminal, &notes);
    notes_free(&notes);
}

static int run_export(const struct arguments *arguments, struct error *error)
{
    if (!arguments_has(arguments, &option_format)) {
        error_format(error, "export needs a format, as in 'cairn export --format folded'");
        return STATUS_USAGE;
    }
    struct reading reading;
    int status = reading_open(&reading, arguments, true, error);
    if (status != STATUS_OK)
        return status;
    if (write_export(&reading.query, arguments_text(arguments, &option_output), error))
        print_notes_aside(&reading.query);
    else
        status = STATUS_FAILURE;
    reading_close(&reading);
    return status;
}

const struct command export_command = {
    .name = "export",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "write a profile for another tool",
    .description =
        "Writes one metric as folded stacks, which flame graph tools and speedscope read. "
        "Every frame is kept, except those that --alloc-fn removes." ABOUT_FILE,
    .examples = TEXTS("cairn export --format folded --metric allocs -o allocs.folded"),
    .options = OPTIONS(&option_format, &option_output, QUERY_OPTIONS),
    .run = run_export,
};
