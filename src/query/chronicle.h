/* The figures of `cairn timeline`, and of the summary's chart. */
#pragma once

#include "query/gauges.h"
#include "query/holders.h"
#include "query/notes.h"
#include "query/phases.h"

struct chronicle_options {
    enum grouping by;
    size_t holders;
    double threshold; /* the least share of the highest total that earns a holder a series */
};

struct chronicle_mark {
    char *label; /* as --at takes it */
    uint32_t stored;
    uint64_t position;
};

/* The highest level of the span, for the heap or a pool. */
struct chronicle_peak {
    int64_t bytes; /* 0: there is none */
    struct instant instant;
    uint64_t position;
    struct whereabouts where; /* known only for the exact peak of the heap */
};

struct chronicle {
    struct timeline timeline;
    struct holders holders;
    struct whereabouts *along; /* by point; at the peak, the allocating stack */
    struct phases phases;
    struct gauges gauges;
    struct chronicle_peak peak;
    VEC(struct chronicle_mark) marks;

    /* With --at. */
    uint32_t at_point;
    struct sightings threads;
};

/* Fails, saying why, unless the query's metric can be followed through time. */
bool chronicle_check(const struct query *query, struct error *error);

/* The profile must have a timeline. */
struct chronicle chronicle_build(const struct query *query, struct chronicle_options options);
void chronicle_free(struct chronicle *chronicle);

struct notes chronicle_notes(const struct chronicle *chronicle);
