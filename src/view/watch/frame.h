/* One screenful of `cairn watch`, as text. */
#pragma once

#include "query/notes/notes.h"
#include "query/timeline/timeline_report.h"
#include "query/totals/growth.h"
#include "view/common/terminal.h"

/* A place that the user has gone into. */
struct trail_step {
    char *name;
    size_t first_row; /* to come back to */
};

struct frame {
    const struct profile *profile;
    uint32_t pid;
    const char *state; /* of the recording, in a few words */
    bool is_state_unusual;
    const char *message; /* in place of the notes; or NULL */

    const struct query *query;     /* NULL if the options match nothing; the rest is then unset */
    struct timeline_report report; /* its bands have no instants if the metric has no chart */
    struct growth growth;
    struct growth_options options;
    const struct trail_step *trail; /* options.depth of them */
    uint64_t baseline_ns;
    struct notes notes;
    size_t selected, first_row;
};

/* The rows of the table that fit in `height` lines. At least 1. */
size_t frame_table_rows(const struct frame *frame, size_t height);

/* Prints at most `height` lines, some of which may be too wide. Returns the selected row's line, or
 * SIZE_MAX. */
size_t print_frame(const struct terminal *terminal, size_t height, const struct frame *frame);

/* The keys, and all the notes. */
void print_frame_help(const struct terminal *terminal, const struct frame *frame);

/* The chart of `cairn watch`. Prints exactly `height` lines, of 4 or more: the chart, its times and
 * marks, its phases and its key. */
void print_frame_chart(const struct terminal *terminal, size_t height,
                       const struct timeline_report *report);
