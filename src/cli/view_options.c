#include "cli/view_options.h"

#include "query/places.h"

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
