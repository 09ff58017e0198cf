/* The page's data. web/types.d.ts describes it. */
#pragma once

#include "query/aggregate/line_tree.h"
#include "query/diff/matching.h"
#include "query/holders/holder_paths.h"
#include "view/html/packer.h"

/* The places of a page, under every grouping. With two profiles they have one numbering. */
#define CATALOGUE_OTHER "[other]" /* stands for the callers that were pruned */

/* One profile's part. */
struct catalogue_side {
    struct places lines; /* all that it has; CATALOGUE_OTHER is numbered after them */
    struct call *calls;  /* by line, one that is there */
    /* By grouping: the place of each line, or of each thread where stacks are not followed. */
    number_list places[BY_NAME];
};

struct catalogue {
    VEC(struct place) places[BY_NAME];
    struct catalogue_side sides[SIDES];
};

/* Of one query, or of SIDES of them. */
struct catalogue catalogue_build(const struct query *queries, size_t count);
void catalogue_free(struct catalogue *catalogue);

/* Adds "texts" and "places" to the document. */
void pack_catalogue(struct packer *packer, json_object *document,
                    const struct catalogue *catalogue);

/* One profile's part of the page's data. */
struct run_data {
    struct packer *packer;
    json_object *object;
    const struct query *query; /* of the whole run, with no filter, and with wrappers folded */
    struct catalogue_side *side;
    const struct notes *comparison_notes;
    struct line_tree tree;
    struct slots rows; /* from the profile's to the tree's */
};

/* The tree, the rows, the tasks, the histograms and the timeline. Fills in `tree` and `rows`. */
void pack_stacks(struct run_data *run, size_t max_stacks, const bool *my_lines);

/* The columns, and how each metric is taken from them. `other` is the query compared with, or NULL.
 */
void pack_metrics(const struct run_data *run, const struct query *other);

/* The counts of calls by function, as text, if there are any. */
void pack_calls(const struct run_data *run);

/* The source around the lines of the costliest functions. Returns how many functions have some. */
size_t pack_source(const struct run_data *run, const char *const *folders, size_t folder_count);

/* The instructions of the functions with the most CPU time. Returns how many functions have them.
 * It needs the rows. */
size_t pack_code(const struct run_data *run, const char *const *folders, size_t folder_count,
                 struct notes *notes);

/* The holders and the types of a page. With two profiles they have one numbering. */
struct holder_catalogue {
    struct holder_paths paths, types;
};

/* Its scans, if it has any. It needs the tree. */
void pack_holders(const struct run_data *run, struct holder_catalogue *catalogue);

/* Adds "holderPaths" and "holderTypes" to the document, and frees the catalogue. */
void holder_catalogue_finish(struct holder_catalogue *catalogue, json_object *document);
