/* One profile's part of the page's data. web/types.d.ts describes it. */
#pragma once

#include "query/digest.h"
#include "view/html/catalogue.h"

struct run_data {
    struct packer *packer;
    json_object *object;
    const struct query *query; /* of the whole run, with no filter, and with wrappers folded */
    struct catalogue_side *side;
    struct digest digest;
    struct slots rows; /* from the profile's to the digest's */
};

/* The tree, the rows, the tasks, the histograms and the timeline. Fills in `digest` and `rows`. */
void pack_stacks(struct run_data *run, size_t max_stacks);

/* The columns, and how each metric is taken from them. `other` is the query compared with, or NULL.
 */
void pack_metrics(const struct run_data *run, const struct query *other);

/* The source around the lines of the costliest functions. Returns how many functions have some. */
size_t pack_source(const struct run_data *run, const char *const *folders, size_t folder_count);
