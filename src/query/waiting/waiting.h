/* The waits that held the run up, apart from those of threads that merely had nothing to do.
 * docs/design.md gives the rules. */
#pragma once

#include "query/aggregate/places.h"

struct waiting_row {
    enum wait_kind kind;
    struct place place; /* a line */
    const char *lock;   /* "" unless all the time is for one that has a name */
    int64_t value;
    uint64_t thread_count;
};

/* Times are microseconds, and those of threads add up. */
struct waiting {
    bool is_known; /* the profile says what its threads waited for */
    bool explains_run;
    int64_t running;
    int64_t total, by_kind[WAIT_KINDS];
    int64_t idle;                 /* which is not in those */
    VEC(struct waiting_row) rows; /* the costliest first */
};

/* `duration_ns` is that of the query's span. */
struct waiting waiting_build(const struct query *query, uint64_t duration_ns);
void waiting_free(struct waiting *waiting);

/* By enum wait_kind, as JSON spells them. */
extern const char *const wait_kind_names[WAIT_KINDS];
