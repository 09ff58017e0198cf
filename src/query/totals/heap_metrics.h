/* The four figures that heap profiles customarily give for each stack. */
#pragma once

#include "query/notes/notes.h"

enum { HEAP_ALLOCS, HEAP_BYTES, HEAP_LIVE_BLOCKS, HEAP_LIVE_BYTES, HEAP_METRIC_COUNT };

struct heap_metrics {
    struct metric items[HEAP_METRIC_COUNT];
    /* Blocks are counted only at the end of a recording. At other times their number comes from
     * the mean size of a stack's blocks. */
    bool blocks_estimated;
};

/* A row that has live bytes has at least one live block. */
struct heap_metrics heap_metrics_of(const struct query *query);
void heap_metrics_free(struct heap_metrics *heap);

/* By row, the blocks that are live at the end; NULL if the profile does not tell. The caller frees
 * the result. */
int64_t *heap_final_blocks(const struct profile *profile);

/* Adds a note if the blocks are estimated. */
void heap_metrics_add_notes(struct notes *notes, const struct query *query);
