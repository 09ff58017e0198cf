/* What the commands print on a terminal. */
#pragma once

#include "query/advice/check.h"
#include "query/advice/findings.h"
#include "query/aggregate/table.h"
#include "query/aggregate/tree.h"
#include "query/diff/diff.h"
#include "query/holders/holder_tree.h"
#include "query/timeline/sightings.h"
#include "query/timeline/timeline_report.h"
#include "source/excerpt.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"

/* The columns of a value and its share. */
struct cost_columns {
    enum profile_unit unit;
    int64_t total;
    int value_width;
    int64_t wider_total; /* if not 0, the share of it follows that of the total */
};

struct cost_columns cost_columns_for(enum profile_unit unit, int64_t total);

/* These return the columns taken. */
size_t print_cost(const struct terminal *terminal, const struct cost_columns *columns,
                  enum style style, int64_t value);
size_t print_cost_title(const struct terminal *terminal, const struct cost_columns *columns,
                        const char *title);

/* A place's name and source, after `used` columns. Returns the columns used in all. */
size_t print_place(const struct terminal *terminal, size_t used, const struct place *place,
                   enum grouping by);

/* Rows with sources in a column, under titles. */
void print_table(const struct terminal *terminal, const struct table *table);

/* All the matches of --count that have no exact count. */
void print_uncounted(const struct terminal *terminal, const struct call_figures *figures);

/* Rows with as many of their callers as fit on the line. */
void print_table_with_callers(const struct terminal *terminal, const struct table *table,
                              int value_width);

/* Unless `calls` is NULL, the tree has been given them. */
void print_tree(const struct terminal *terminal, const struct tree_node *root,
                struct tree_options options, const struct metric *metric,
                const struct call_figures *calls);

/* The lines before a row of a tree, after `used` columns. `continues` says for each level whether a
 * sibling is still to come. Returns the columns used in all. */
size_t print_tree_lines(const struct terminal *terminal, size_t used, const bool *continues,
                        size_t level, bool forks);

/* A change: +1.5 MiB, −20 ms or 0 B. */
struct figure figure_change(int64_t amount, enum profile_unit unit);

/* +12.5%, ×3.1, new or gone. */
struct figure figure_growth(struct change change);

/* The heading, the rows, the holders that changed most unless those are NULL, and the notes. */
void print_diff(const struct terminal *terminal, const struct query queries[SIDES],
                const struct diff *diff, const struct holder_tree *holders);

void print_check(const struct terminal *terminal, const struct check *check);

/* "Worth a look" in words. `path` is the profile's, for the commands that
 * show more; with NULL they read the newest one. Begins with an empty line, unless there are none.
 */
void print_findings(const struct terminal *terminal, const struct findings *findings,
                    const char *path);

/* The caller frees both. */
char *describe_finding(const struct profile *profile, const struct finding *finding);
char *finding_command(const struct query *query, const struct finding *finding, const char *path);

/* Annotated source: the function's name and costs, any remark on its source, and its lines. */
void print_excerpt(const struct terminal *terminal, const struct metric *metric,
                   const struct annotated_function *function, const struct excerpt *excerpt);

/* The parts that listings of source and of instructions share. The second is the titles of the
 * columns and the line "all". The third returns the columns taken. */
void print_listing_title(const struct terminal *terminal, const char *function, const char *origin);
void print_listing_totals(const struct terminal *terminal, const struct cost_columns *columns,
                          int64_t value, int64_t self, int number_width);
size_t print_total_and_self(const struct terminal *terminal, const struct cost_columns *columns,
                            enum style style, int64_t value, int64_t self);

/* A line of source with spaces for its tabs. The caller frees it. */
char *expand_tabs(const char *text);

void print_timeline(const struct terminal *terminal, const struct timeline_report *report,
                    size_t height);

/* A few indented lines: the place of a call, then its callers up to main. */
void print_stack(const struct terminal *terminal, const struct query *query, struct call call);

/* Where threads were. Those in the same stack are printed once. */
void print_sightings(const struct terminal *terminal, const struct query *query, uint32_t point,
                     const struct sightings *sightings);
