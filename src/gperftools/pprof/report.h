/* The steps from the profiles of a command line to its report. */
#pragma once

#include "gperftools/pprof/options.h"
#include "profile/profile.h"
#include "query/notes/notes.h"

/* The profiles of a command line as one: added up, less the base. The profile has one row for
 * each stack. Its first column is the one to show, and for --raw the heap's others follow. Its
 * values may be negative, so it is for queries only and cannot be saved. */
struct sum {
    struct profile profile;
    struct notes notes; /* of all the inputs */
    bool has_negative;
};

/* Free the sum even after a failure. */
bool sum_load(struct sum *sum, const struct pprof_options *options, struct error *error);
void sum_free(struct sum *sum);

/* Takes the frames of some functions out of the stacks. Only those rows stay that are selected, and
 * have a frame left. No two locations may share a frame. */
void sum_hide(struct sum *sum, const bool *hidden, const bool *row_selected);

/* Whether it is one of the four that gperftools' heap profiles have. */
bool is_pprof_heap_metric(const char *name);

/* Gives functions the names that pprof shows. */

/* Before a query, since pprof's patterns are written for these names. */
void naming_strip_templates(struct profile *profile);

/* After the query, which stays valid: " (inline)" follows the name of an inlined call, and its
 * address may go before it. No two locations may share a frame. */
void naming_mark_frames(struct profile *profile, bool inlines, bool addresses);

/* pprof's --text and --list, in its columns, on the standard output. */
void pprof_print_text(const struct query *query, const struct pprof_options *options);

/* Fails if the format has no place for the metric. */
bool pprof_print_raw(const struct query *query, const struct pprof_options *options,
                     struct error *error);

/* Adds remarks on the source files to the notes. Fails if no function matches. */
bool pprof_print_list(const struct query *query, const struct pprof_options *options,
                      struct notes *notes, struct error *error);
