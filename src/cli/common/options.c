#include "cli/common/options.h"

#include "query/aggregate/places.h"
#include "symbol/elf/debug_store.h"
#include "view/common/labels.h"

enum { DEFAULT_ROWS = 20 };

const struct option_spec option_json = {.name = "json",
                                        .help = "print JSON, with exact values and whole names"};
const struct option_spec option_threshold = {
    .name = "threshold", .value = "PCT", .help = "gather places below this share into one row"};
const struct option_spec option_rows = {
    .name = "rows", .letter = 'n', .value = "N", .help = "show N places (20); 0 shows all"};
const struct option_spec option_by = {
    .name = "by", .value = "KIND", .help = "what a row stands for", .choices = grouping_names};
const struct option_spec option_cum = {.name = "cum",
                                       .help = "rank by the cost of a place and all that it calls"};
const struct option_spec option_histograms = {.name = "histograms",
                                              .help = "show the sizes and lifetimes of blocks"};
const struct option_spec option_open = {.name = "open",
                                        .help = "show it, with $BROWSER or xdg-open"};
const struct option_spec option_source_dir = {
    .name = "source-dir",
    .value = "FOLDER",
    .help = "look here for source files that have moved or changed",
    .repeats = true};
const struct option_spec option_symbols = {
    .name = "symbols",
    .value = "PATH",
    .help = "a program, a debug file or a folder of them, which are matched by build id",
    .repeats = true};

bool read_symbol_options(const struct arguments *arguments, struct error *error)
{
    VEC_EACH (use, arguments->uses)
        if (use->option == &option_symbols && !debug_store_add(use->value, error))
            return false;
    return true;
}

bool read_table_options(const struct arguments *arguments, struct table_options *options,
                        struct error *error)
{
    *options = (struct table_options){.by = (enum grouping)arguments_choice(arguments, &option_by),
                                      .cumulative = arguments_has(arguments, &option_cum),
                                      .histograms = arguments_has(arguments, &option_histograms),
                                      .max_rows = DEFAULT_ROWS};
    return arguments_count(arguments, &option_rows, &options->max_rows, error) &&
           arguments_share(arguments, &option_threshold, &options->threshold, error);
}

const struct option_spec option_max_samples = {
    .name = "max-samples",
    .value = "N",
    .help = "pprof: write at most N samples, and gather the smallest into one"};
const struct option_spec option_max_bytes = {
    .name = "max-bytes",
    .value = "SIZE",
    .help = "pprof: likewise, at most SIZE before compression"};

bool read_pprof_limits(const struct arguments *arguments, struct pprof_limits *limits,
                       struct error *error)
{
    uint64_t bytes = 0;
    if (!arguments_count(arguments, &option_max_samples, &limits->samples, error) ||
        !arguments_size(arguments, &option_max_bytes, &bytes, error))
        return false;
    limits->bytes = bytes;
    return !bytes || bytes >= PPROF_MIN_BYTES ||
           FAIL(error, "--max-bytes must be at least %s", figure_bytes(PPROF_MIN_BYTES).text);
}
