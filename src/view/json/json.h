/* The --json output of each command. Its keys are promises: docs/json.md lists them. */
#pragma once

#include "query/advice/check.h"
#include "query/advice/findings.h"
#include "query/advice/summary.h"
#include "query/aggregate/tree.h"
#include "query/compare/comparison.h"
#include "query/diff/diff.h"
#include "query/timeline/timeline_report.h"
#include "source/excerpt.h"
#include "view/json/json_values.h"

#include <stdio.h>

void json_print_summary(FILE *stream, const struct summary *summary);
void json_print_table(FILE *stream, const struct query *query, const struct table *table,
                      const struct notes *notes);
void json_print_tree(FILE *stream, const struct query *query, const struct tree_node *root,
                     const struct notes *notes);
void json_print_timeline(FILE *stream, const struct timeline_report *report,
                         const struct notes *notes);
/* The holders may be NULL. */
void json_print_diff(FILE *stream, const struct diff *diff, const struct holder_tree *holders);
void json_print_check(FILE *stream, const struct check *check);
void json_print_comparison(FILE *stream, const struct comparison *comparison);

json_object *json_new_summary(const struct summary *summary); /* without its notes */
json_object *json_new_holders(const struct holder_tree *tree);
json_object *json_new_holder_outline(const struct holder_tree *tree, const holder_list *outline);
/* Adds nothing if nothing is known of them. */
void json_put_calls(json_object *object, struct call_figure figure);

/* Without its holders and its notes. */
json_object *json_new_diff(const struct diff *diff);

json_object *json_new_excerpt(const struct annotated_function *function,
                              const struct excerpt *excerpt);
/* Adds "old", "new", "change", "noise" and "within_noise", and returns the object. */
json_object *json_put_change(json_object *object, struct change change);
/* Adds "holders", "other_value" and "deadlocks". A count of 0 is no limit. */
void json_put_locks(json_object *document, const struct locks *locks, size_t max_count,
                    double threshold);
/* Adds the summary's "waiting" and "locks". */
void json_put_waiting(json_object *document, const struct summary *summary);
/* Adds the array "findings". `path` is as in print_findings. */
void json_put_findings(json_object *document, const struct findings *findings, const char *path);
/* For each kind of finding, the name of the metric that shows more of it. */
void json_put_finding_metrics(json_object *object);
