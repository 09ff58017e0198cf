/* Options of layout that several commands take. */
#pragma once

#include "cli/commands.h"

extern const struct option_spec option_json, option_threshold, option_rows, option_by, option_cum,
    option_histograms, option_open, option_source_dir;
