/* Applies a query's filters, and folds allocator wrappers. */
#pragma once

#include "query/select/query.h"

/* Fills in process_selected, thread_selected, row_selected, row_runs and holding_selected. */
bool select_rows(struct query *query, struct error *error);

/* Takes everything out of them. */
void select_nothing(struct query *query);

bool is_known_wrapper(const char *function_name);

/* Fills in query.sites and query.holding_sites. */
bool fold_wrappers(struct query *query, struct error *error);

/* Fills in query.mine. */
bool select_my_code(struct query *query, struct error *error);

/* By row, the part of a metric whose stack has none of the user's code. NULL unless query.mine is
 * set. The caller frees the result. */
int64_t *foreign_part_of(const struct query *query, const struct metric *metric);

/* A pattern is a POSIX extended regular expression, sought anywhere in a function's name. It also
 * matches the name that it spells, so that "libfoo.so+0x1a2b" can be pasted. */
bool pattern_check(const char *pattern, struct error *error);

/* Sets matched[function] where it matches. Fails, suggesting a name, if it matches nothing. */
bool pattern_match_functions(const struct profile *profile, const char *pattern, bool *matched,
                             struct error *error);

/* Sets matched[string] for the names of functions and the paths of source files and modules that
 * match. Returns whether any does. */
bool pattern_match_code(const struct profile *profile, const char *pattern, bool *matched);

/* By stack, whether any of its frames is in a matched function. The caller frees the result. */
bool *stacks_through_functions(const struct profile *profile, const bool *matched);

/* The same by frame, for --focus and --ignore. Here "FILE:LINE" also matches the frames at that
 * line, in any folder. */
bool pattern_match_frames(const struct profile *profile, const char *pattern, bool *matched,
                          struct error *error);
bool *stacks_through_frames(const struct profile *profile, const bool *matched);

/* The patterns of a filter, which has one on each line; none for NULL. */
typedef VEC(char *) pattern_list;

pattern_list patterns_split(const char *filter);
void patterns_free(pattern_list *patterns);
