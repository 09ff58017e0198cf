/* Gives the places of two profiles one numbering, by name, so that it holds across rebuilds. */
#pragma once

#include "query/pair.h"
#include "query/places.h"

/* The one place for all the addresses of a module that was rebuilt. */
#define MATCHING_NAMELESS "[code without symbols]"

/* A place as each profile has it. One that a profile lacks has a NULL name. */
struct match {
    struct place sides[SIDES];
};

/* It has every place of both profiles, whether selected or not. */
struct matching {
    VEC(struct match) all;
    /* The finest places of each side, lines or threads, and by each of them its match. To match a
     * tree, build its paths from these. */
    struct places places[SIDES];
    uint32_t *match_of_place[SIDES];
};

struct matching matching_build(const struct query queries[SIDES], enum grouping by);
void matching_free(struct matching *matching);
