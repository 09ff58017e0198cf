#include "query/totals/heap_metrics.h"

#include "base/memory.h"
#include "query/select/interval.h"

#include <string.h>

int64_t *heap_final_blocks(const struct profile *profile)
{
    const struct profile_column *stored = profile_find_column(profile, METRIC_LIVE_BLOCKS);
    if (!stored)
        stored = profile_find_column(profile, INTERVAL_LIVE_BLOCKS);
    const struct profile_histogram *lifetimes = NULL;
    VEC_EACH (histogram, profile->histograms)
        if (strcmp(profile_text(profile, histogram->name), HISTOGRAM_LIFETIMES) == 0)
            lifetimes = histogram;
    const struct profile_column *column =
        stored || !lifetimes ? stored : profile_find_column(profile, METRIC_ALLOCS);
    if (!column)
        return NULL;

    int64_t *blocks = xcalloc(profile->rows.count, sizeof *blocks);
    for (size_t row = 0; row < profile->rows.count; row++)
        blocks[row] = column->values[row];
    if (!stored)
        VEC_EACH (freed, lifetimes->cells)
            blocks[freed->row] -= (int64_t)freed->count;
    /* What ended processes never freed is not live in a snapshot. */
    const struct profile_column *live = profile_find_column(profile, METRIC_LIVE);
    for (size_t row = 0; !stored && live && row < profile->rows.count; row++)
        if (blocks[row] < 0 ||
            (profile->ending == PROFILE_ENDING_RUNNING && !live->values[row] &&
             profile->processes.items[row_process(profile, row)].ending != PROFILE_ENDING_RUNNING))
            blocks[row] = 0;
    return blocks;
}

static int64_t estimate_blocks(int64_t live_bytes, int64_t allocs, int64_t bytes)
{
    if (!bytes || live_bytes >= bytes)
        return allocs;
    return (int64_t)(((__int128_t)live_bytes * allocs + bytes / 2) / bytes);
}

static void add_live_blocks(struct heap_metrics *heap, const struct query *query)
{
    const struct profile *profile = query->profile;
    const struct profile_column *final_bytes = query_column(query, METRIC_LIVE);
    const struct profile_column *allocs = query_column(query, METRIC_ALLOCS);
    const struct profile_column *bytes = query_column(query, METRIC_BYTES);
    int64_t *final_blocks = query->options.pool ? NULL : heap_final_blocks(profile);
    int64_t *blocks = xcalloc(profile->rows.count, sizeof *blocks), total = 0;
    bool is_interval = profile->interval_of;
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (!query->row_selected[row])
            continue;
        int64_t live = heap->items[HEAP_LIVE_BYTES].values[row];
        if (final_blocks && live == column_value(final_bytes, row)) {
            blocks[row] = final_blocks[row];
        } else if (live) {
            blocks[row] =
                estimate_blocks(live, column_value(allocs, row), column_value(bytes, row));
            heap->blocks_estimated = true;
        }
        /* The change in an interval may be of any sign. */
        if (blocks[row] < 1 && !is_interval)
            blocks[row] = live > 0;
        if (__builtin_add_overflow(total, blocks[row], &total))
            total = INT64_MAX;
    }
    free(final_blocks);
    heap->items[HEAP_LIVE_BLOCKS] = (struct metric){.name = METRIC_LIVE_BLOCKS,
                                                    .id = METRIC_ID_LIVE_BLOCKS,
                                                    .values = blocks,
                                                    .copy = blocks,
                                                    .total = total};
}

struct heap_metrics heap_metrics_of(const struct query *query)
{
    struct heap_metrics heap = {.items = {
                                    [HEAP_ALLOCS] = query_metric(query, METRIC_ALLOCS),
                                    [HEAP_BYTES] = query_metric(query, METRIC_BYTES),
                                    [HEAP_LIVE_BYTES] = query_metric(query, METRIC_LIVE),
                                }};
    add_live_blocks(&heap, query);
    return heap;
}

void heap_metrics_free(struct heap_metrics *heap)
{
    for (size_t i = 0; i < HEAP_METRIC_COUNT; i++)
        metric_free(&heap->items[i]);
}

void heap_metrics_add_notes(struct notes *notes, const struct query *query)
{
    struct heap_metrics heap = heap_metrics_of(query);
    if (heap.blocks_estimated)
        notes_add(notes, NOTE_OUTPUT,
                  "The number of live blocks is an estimate, from the mean "
                  "size of each stack's blocks. Their bytes are not.");
    heap_metrics_free(&heap);
}
