/* Whatever makes a query's figures less than exact, in sentences that say what to do. */
#pragma once

#include "query/select/query.h"

struct notes notes_collect(const struct query *query);

/* Adds only those about the query's metric. Unless NULL, `first` is the query that gave `notes`. */
void notes_add_for_metric(struct notes *notes, const struct query *query,
                          const struct query *first);

/* Sentences, each after a space, on how to get names in the modules that are set in `modules`.
 * `path` stands for the profile in commands. The caller frees the result. */
char *advise_on_symbols(const struct profile *profile, const bool *modules, const char *path);

/* Adds a note for each reason why a query's total may be less than the truth, so that it cannot
 * prove a budget. For a base, it also tells why the total may be more. */
void gap_notes_add(struct notes *notes, const struct query *query, bool is_base);

/* Those about selected processes whose heap was not seen, and that the profile does not hold. */
void notes_add_unseen_heaps(struct notes *notes, const struct query *query);

/* Of those, the ones about memory that went past the hooks. */
struct notes bypass_notes_collect(const struct query *query);

bool note_tells_of_unseen_heap(const struct note *note);
bool heap_was_wholly_seen(const struct profile *profile, const struct profile_process *process);

/* For a metric from scans, if the selection has memory that no scan has covered. */
void note_unscanned(struct notes *notes, const struct query *query);

/* The same for the metrics of resident memory. */
void note_missing_pages(struct notes *notes, const struct query *query);

/* How to see a Python program's functions and small objects, where they are missing and matter. */
void note_python(struct notes *notes, const struct query *query);
