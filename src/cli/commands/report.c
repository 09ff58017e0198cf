#include "cli/common/reading.h"
#include "view/json/json.h"
#include "view/summary/summary_text.h"

static const struct option_spec option_full = {
    .name = "full",
    .help = "more than a screen: more lines, who allocates most, and what RSS was made of"};

/* JSON has no screen to fit. */
static const struct summary_options json_options = {.places = 10, .minor_places = 10};

static int run_report(const struct arguments *arguments, struct error *error)
{
    bool json = arguments_has(arguments, &option_json);
    struct summary_options options = json                                     ? json_options
                                     : arguments_has(arguments, &option_full) ? SUMMARY_FULL
                                                                              : SUMMARY_SCREEN;
    options.histograms = json || arguments_has(arguments, &option_histograms);
    options.path = arguments->operands[0];
    if (!arguments_share(arguments, &option_threshold, &options.threshold, error))
        return STATUS_USAGE;

    struct reading reading;
    int status = reading_open(&reading, arguments->operands[0], arguments,
                              options.histograms ? READING_WHOLE : READING_TOTALS, error);
    if (status != STATUS_OK)
        return status;
    struct summary summary = summary_build(&reading.query, options);
    struct terminal terminal = terminal_open(stdout);
    if (json)
        json_print_summary(stdout, &summary);
    else
        print_summary(&terminal, &summary);
    summary_free(&summary);
    reading_close(&reading);
    return STATUS_OK;
}

const struct command report_command = {
    .name = "report",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "summarise a profile on one screen",
    .description =
        "Prints the summary of a profile: the peak and who held it, each process, "
        "what was live at exit, where CPU time went, and what threads waited for." ABOUT_FILE,
    .examples = TEXTS("cairn report", "cairn report --full --process cc1plus",
                      "cairn report --json app.cairn"),
    .options = OPTIONS(&option_full, &option_histograms, VIEW_OPTIONS, &option_keep_plumbing),
    .run = run_report,
};
