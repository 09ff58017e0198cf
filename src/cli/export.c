#include "base/output_file.h"
#include "cli/reading.h"
#include "format/folded.h"
#include "view/labels.h"

#include <string.h>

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

int run_export(const struct arguments *arguments, struct error *error)
{
    if (!arguments_has(arguments, OPTION_FORMAT)) {
        error_format(error, "export needs a format, as in 'cairn export --format folded'");
        return STATUS_USAGE;
    }
    struct reading reading;
    int status = reading_open(&reading, arguments, true, error);
    if (status != STATUS_OK)
        return status;
    if (write_export(&reading.query, arguments_text(arguments, OPTION_EXPORT_OUTPUT), error))
        print_notes_aside(&reading.query);
    else
        status = STATUS_FAILURE;
    reading_close(&reading);
    return status;
}
