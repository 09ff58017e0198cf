/* What the commands that read a profile share. */
#pragma once

#include "cli/common/arguments.h"
#include "cli/common/options.h"
#include "query/diff/pair.h"
#include "query/select/query.h"

extern const struct option_spec option_metric, option_process, option_thread, option_focus,
    option_ignore, option_alloc_fn, option_keep_wrappers, option_pool, option_at, option_from,
    option_to, option_time_unit, option_binary, option_mine, option_mine_in, option_not_mine,
    option_keep_plumbing;

#define MINE_OPTIONS &option_mine, &option_mine_in, &option_not_mine

/* What every command that reads a profile takes. */
#define QUERY_OPTIONS                                                                             \
    &option_metric, MINE_OPTIONS, &option_process, &option_thread, &option_focus, &option_ignore, \
        &option_alloc_fn, &option_pool, &option_at, &option_from, &option_to, &option_time_unit,  \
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

enum reading_kind {
    READING_WHOLE,
    READING_TOTALS,   /* quicker, for a view without histograms that follows only the heap over time
                       */
    READING_FOR_CODE, /* whole, with nothing folded, and by CPU time unless the options ask for
                         memory */
    READING_FOR_EXPORT,    /* whole, and without the aliases of functions */
    READING_WITH_WRAPPERS, /* the same, and as with --keep-wrappers */
    READING_CONTENTION,    /* whole, and as with --metric contention */
};

/* Reads `path`, or if that is NULL the newest profile in the current folder, and applies the shared
 * options. Returns an exit status; close the reading only after STATUS_OK. */
int reading_open(struct reading *reading, const char *path, const struct arguments *arguments,
                 enum reading_kind kind, struct error *error);
void reading_close(struct reading *reading);

/* Whether --at, --from or --to was given. */
bool reading_has_span(const struct arguments *arguments);

bool reading_check_patterns(const struct arguments *arguments, struct error *error);

/* The shared options. They point into `alloc_fns`, which the caller frees. */
struct query_options reading_options(const struct arguments *arguments, text_list *alloc_fns);

/* Two profiles to compare. It is not copied either. */
struct reading_pair {
    struct reading readings[SIDES]; /* without the filters that pick rows */
    struct query queries[SIDES];
    enum side first; /* SIDE_NEW if there is no old profile */
    text_list alloc_fns;
};

/* Like reading_open, but a filter need only match in one. Without `old_path` it opens only the new
 * profile, as reading_open does, and the old side is zeroed. */
int reading_pair_open(struct reading_pair *pair, const char *old_path, const char *new_path,
                      const struct arguments *arguments, struct error *error);
void reading_pair_close(struct reading_pair *pair);
