#include "cli/common/reading.h"
#include "view/chart/chart.h"
#include "view/common/labels.h"
#include "view/json/json.h"
#include "view/text/text.h"

enum { DEFAULT_HEIGHT = 12, MAX_HEIGHT = 200, JSON_BANDS = 20 };

static const struct option_spec option_height = {
    .name = "height", .value = "N", .help = "draw the chart N lines high (12)"};

static int show(const struct query *query, struct timeline_report_options options, size_t height,
                bool json, struct error *error)
{
    if (!timeline_report_check(query, error))
        return STATUS_FAILURE;
    struct timeline_report report = timeline_report_build(query, options);
    struct notes notes = timeline_report_notes(&report);
    if (json) {
        json_print_timeline(stdout, &report, &notes);
    } else {
        struct terminal terminal = terminal_open(stdout);
        print_timeline(&terminal, &report, height);
        print_notes(&terminal, &notes);
    }
    notes_free(&notes);
    timeline_report_free(&report);
    return STATUS_OK;
}

static int run_timeline(const struct arguments *arguments, struct error *error)
{
    bool json = arguments_has(arguments, &option_json);
    struct timeline_report_options options = {
        .by = (enum grouping)arguments_choice(arguments, &option_by),
        .bands = json ? JSON_BANDS : CHART_MAX_BANDS,
    };
    size_t height = DEFAULT_HEIGHT;
    if (!arguments_count(arguments, &option_height, &height, error) ||
        !arguments_share(arguments, &option_threshold, &options.threshold, error))
        return STATUS_USAGE;
    if (!height || height > MAX_HEIGHT)
        return USAGE_ERROR(error, "--height goes from 1 to %d", MAX_HEIGHT);

    struct reading reading;
    int status = reading_open(&reading, arguments->operands[0], arguments, READING_WHOLE, error);
    if (status != STATUS_OK)
        return status;
    status = show(&reading.query, options, height, json, error);
    reading_close(&reading);
    return status;
}

const struct command timeline_command = {
    .name = "timeline",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "chart memory over time, and where the program was",
    .description = "Draws the heap over time, stacked by its largest places, above the phases of "
                   "the run, its marks, RSS, own mappings, allocation rate, CPU use and counters. "
                   "Each column shows the highest value in its time, so no spike is hidden. With "
                   "--at it also says where each thread was then." ABOUT_FILE,
    .examples =
        TEXTS("cairn timeline --at 2s", "cairn timeline --from 1s --to peak --by line",
              "cairn timeline --metric cpu --by process", "cairn timeline --time-unit bytes"),
    .options = OPTIONS(&option_by, &option_height, VIEW_OPTIONS, &option_keep_plumbing),
    .run = run_timeline,
};
