#include "base/memory.h"
#include "cli/common/reading.h"
#include "view/common/labels.h"
#include "view/json/json.h"
#include "view/text/text.h"

static void print_text(const struct query *query, const struct table *table,
                       const struct notes *notes)
{
    struct terminal terminal = terminal_open(stdout);
    char *layout = xasprintf("by %s%s", grouping_names[table->options.by],
                             table->options.cumulative ? ", with callees" : "");
    print_heading(&terminal, query, layout);
    free(layout);
    if (table->total) {
        terminal_end_line(&terminal);
        print_table(&terminal, table);
    }
    if (table->calls && table->calls->is_metric && !table->options.max_rows)
        print_uncounted(&terminal, table->calls);
    print_notes(&terminal, notes);
}

static int run_top(const struct arguments *arguments, struct error *error)
{
    struct table_options options;
    if (!read_table_options(arguments, &options, error))
        return STATUS_USAGE;
    options.cumulative &= grouping_follows_stacks(options.by);

    struct reading reading;
    int status = reading_open(&reading, arguments->operands[0], arguments,
                              options.histograms ? READING_WHOLE : READING_TOTALS, error);
    if (status != STATUS_OK)
        return status;
    struct table table = table_build(&reading.query, &reading.query.metric, options);
    struct notes notes = notes_collect(&reading.query);
    if (arguments_has(arguments, &option_json))
        json_print_table(stdout, &reading.query, &table, &notes);
    else
        print_text(&reading.query, &table, &notes);
    notes_free(&notes);
    table_free(&table);
    reading_close(&reading);
    return STATUS_OK;
}

const struct command top_command = {
    .name = "top",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "list the costliest functions, lines, files or threads",
    .description = "Prints a table of places, the costliest first. What is cut becomes one "
                   "row, so the rows add up to the total." ABOUT_FILE,
    .examples =
        TEXTS("cairn top --by line --metric leaked", "cairn top --metric cpu --cum --focus parse",
              "cairn top --metric allocs --histograms -n 3"),
    .options = OPTIONS(&option_by, &option_cum, &option_rows, &option_histograms, VIEW_OPTIONS,
                       &option_keep_plumbing),
    .run = run_top,
};
