#include "cli/reading.h"
#include "view/json.h"
#include "view/summary_text.h"

/* JSON has no screen to fit. */
static const struct summary_options json_options = {.places = 10, .minor_places = 10};

int run_report(const struct arguments *arguments, struct error *error)
{
    bool json = arguments_has(arguments, OPTION_JSON);
    struct summary_options options = json ? json_options : SUMMARY_SCREEN;
    options.histograms = json || arguments_has(arguments, OPTION_HISTOGRAMS);
    if (!arguments_share(arguments, OPTION_THRESHOLD, &options.threshold, error))
        return STATUS_USAGE;

    struct reading reading;
    int status = reading_open(&reading, arguments, false, error);
    if (status != STATUS_OK)
        return status;
    struct summary summary = summary_build(&reading.query, options);
    if (json)
        json_print_summary(stdout, &summary);
    else
        print_summary(stdout, &summary);
    summary_free(&summary);
    reading_close(&reading);
    return STATUS_OK;
}
