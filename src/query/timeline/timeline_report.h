/* The figures of `cairn timeline`, and of the summary's chart. */
#pragma once

#include "query/notes/notes.h"
#include "query/timeline/bands.h"
#include "query/timeline/gauges.h"
#include "query/timeline/sightings.h"

struct timeline_report_options {
    enum grouping by;
    size_t bands;
    double threshold; /* the least share of the highest total that earns a band a series */
};

struct timeline_report_mark {
    char *label; /* as --at takes it */
    uint32_t stored;
    uint64_t position;
};

/* The highest level of the span, for the heap or a pool. */
struct timeline_report_peak {
    int64_t bytes; /* 0: there is none */
    struct instant instant;
    uint64_t position;
    struct whereabouts where; /* known only for the exact peak of the heap */
};

struct timeline_report {
    struct timeline timeline;
    struct bands bands;
    struct whereabouts *along; /* by point; at the peak, the allocating stack */
    struct phases phases;
    struct gauges gauges;
    struct timeline_report_peak peak;
    VEC(struct timeline_report_mark) marks;

    /* With --at. */
    uint32_t at_point;
    struct sightings threads;
};

/* Fails, saying why, unless the query's metric can be followed through time. */
bool timeline_report_check(const struct query *query, struct error *error);

/* The profile must have a timeline. */
struct timeline_report timeline_report_build(const struct query *query,
                                             struct timeline_report_options options);
void timeline_report_free(struct timeline_report *report);

struct notes timeline_report_notes(const struct timeline_report *report);
