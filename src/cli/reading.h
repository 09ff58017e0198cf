/* What the commands that read a profile share. */
#pragma once

#include "cli/arguments.h"
#include "cli/view_options.h"
#include "query/query.h"

extern const struct option_spec option_metric, option_process, option_thread, option_focus,
    option_ignore, option_alloc_fn, option_keep_wrappers, option_pool, option_at, option_from,
    option_to, option_time_unit, option_binary;

/* What every command that reads a profile takes. */
#define QUERY_OPTIONS                                                                            \
    &option_metric, &option_process, &option_thread, &option_focus, &option_ignore,              \
        &option_alloc_fn, &option_pool, &option_at, &option_from, &option_to, &option_time_unit, \
        &option_binary
#define VIEW_OPTIONS QUERY_OPTIONS, &option_keep_wrappers, &option_threshold, &option_json
#define ABOUT_FILE "\n\nWithout FILE, it reads the newest *.cairn in the current folder."

/* It holds pointers into itself, so it is not copied. */
struct reading {
    char *path;
    struct profile profile;
    struct query query;
    text_list alloc_fns;
};

/* Reads `path`, or if that is NULL the newest profile in the current folder, and applies the shared
 * options. Returns an exit status; close the reading only after STATUS_OK. */
int reading_open_path(struct reading *reading, const char *path, const struct arguments *arguments,
                      bool keep_wrappers, struct error *error);

/* The same for the first operand. */
int reading_open(struct reading *reading, const struct arguments *arguments, bool keep_wrappers,
                 struct error *error);

/* The same, but quicker, for a view that follows nothing over time except the heap. */
int reading_open_totals(struct reading *reading, const struct arguments *arguments, bool histograms,
                        struct error *error);

void reading_close(struct reading *reading);

/* Whether --at, --from or --to was given. */
bool reading_has_span(const struct arguments *arguments);

bool reading_check_patterns(const struct arguments *arguments, struct error *error);

/* The shared options. They point into `alloc_fns`, which the caller frees. */
struct query_options reading_options(const struct arguments *arguments, text_list *alloc_fns);
