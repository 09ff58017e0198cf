/* The places of a page, under every grouping. With two profiles they have one numbering. */
#pragma once

#include "query/matching.h"
#include "view/html/packer.h"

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
