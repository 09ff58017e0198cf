/* How much memory a selection holds, instant by instant, with each row's part where it is known. */
#pragma once

#include "query/select/history.h"
#include "query/select/query.h"

struct level_instant {
    uint64_t position; /* in the series' unit; never goes back */
    int64_t bytes;
    bool has_rows;
    uint32_t point;            /* unless it is one of the exact instants, which have `rows` */
    const struct metric *rows; /* or NULL */
};

/* It holds pointers into itself, so it is not copied. */
struct levels {
    const struct query *query;
    enum time_unit unit;
    VEC(struct level_instant) instants; /* at least one */
    size_t highest;

    const struct profile_column *history; /* or NULL */
    struct metric peak, left;
    uint32_t *group_of_row;
    struct history_walk walk;
    int64_t *values;
};

/* Of the heap, or of the mappings if the query's metric is theirs. They are the timeline's points
 * and the exact peak. Those of a single process end with what it left. */
void levels_init(struct levels *levels, const struct query *query);
void levels_free(struct levels *levels);

/* The rows of an instant that has them, until the next call. Ask for instants in order. */
struct metric levels_rows(struct levels *levels, const struct level_instant *instant);
