/* Options that several commands take, and values that need a parser of their own. */
#pragma once

#include "cli/common/arguments.h"
#include "cli/common/commands.h"
#include "format/pprof.h"
#include "query/advice/check.h"
#include "query/aggregate/table.h"

/* Options of layout. */
extern const struct option_spec option_json, option_threshold, option_rows, option_by, option_cum,
    option_histograms, option_open, option_source_dir, option_symbols;

/* Makes the values of --symbols known to every search for a build. */
bool read_symbol_options(const struct arguments *arguments, struct error *error);

bool read_table_options(const struct arguments *arguments, struct table_options *options,
                        struct error *error);

/* The limits on a pprof file, for export and for record --listen. */
extern const struct option_spec option_max_samples, option_max_bytes;

bool read_pprof_limits(const struct arguments *arguments, struct pprof_limits *limits,
                       struct error *error);

/* Reads the values of --max and --max-growth. A failure is a usage error. A limit is "64MiB", "2M",
 * "500ms" or "10GiB*s", as the unit demands; or with `of_growth` also "5%". */
bool budget_parse(struct budget *budget, const char *limit, enum profile_unit unit, bool of_growth,
                  struct error *error);
