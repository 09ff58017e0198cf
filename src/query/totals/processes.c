#include "query/totals/processes.h"

#include "base/memory.h"
#include "base/order.h"
#include "query/notes/notes.h"
#include "query/select/own_peak.h"
#include "query/select/span.h"

#include <sys/param.h>

enum { MAX_FOLDED_ROWS = 4, MAX_EXEC_MICROSECONDS = 10000 };

bool process_ran_within(const struct profile_process *process, const struct bounds *bounds)
{
    return !bounds->limited ||
           (process->start_ns <= bounds->to_ns && process->end_ns >= bounds->from_ns);
}

/* An image's own figure is for its whole life, and the timeline's is for all images together. */
static int64_t find_max_rss(const struct query *query, const struct profile_process *process,
                            const struct bounds *bounds)
{
    if (!bounds->limited ||
        (process->start_ns >= bounds->from_ns && process->end_ns <= bounds->to_ns))
        return (int64_t)process->max_rss_bytes;
    uint64_t most = 0;
    for (uint32_t point = query->span.heap.from + 1;
         query->profile->processes.count == 1 && point < query->span.heap.to + 1; point++)
        most = MAX(most, query->profile->points.items[point].rss_bytes);
    return (int64_t)most;
}

/* Without a per-process column, as in an import, a process has its part of the total's highest. */
static int64_t *sum_highest(const struct query *query, const char *metric)
{
    const struct profile_column *own = query_per_process_column(query, metric);
    return query_sum_by_process(query, own ? profile_text(query->profile, own->name) : metric);
}

/* A single image's is known better than by its stored instants. */
static void find_peaks_of_rest(const struct query *query, int64_t *peaks)
{
    own_peak_raise_processes(query, peaks);
    struct metric metric = query_metric(query, METRIC_PEAK);
    uint32_t image = query->profile->processes.count == 1 ? 0 : metric.own_instant;
    if (image != PROFILE_NONE)
        peaks[image] = metric.total;
    metric_free(&metric);
}

struct process_list processes_list(const struct query *query)
{
    const struct profile *profile = query->profile;
    int64_t *peak = sum_highest(query, METRIC_PEAK);
    if (query->options.ignore)
        find_peaks_of_rest(query, peak);
    struct query ranged = span_as_range(query);
    int64_t *mapped = sum_highest(&ranged, METRIC_MAPPED);
    int64_t *allocs = query_sum_by_process(query, METRIC_ALLOCS);
    int64_t *bytes = query_sum_by_process(query, METRIC_BYTES);
    int64_t *leaked = query_sum_by_process(query, METRIC_LEAKED);
    int64_t *cpu = query_sum_by_process(query, METRIC_CPU);
    const struct profile_column *per_process = query_per_process_column(query, METRIC_PEAK);
    struct span_values peaks =
        per_process ? span_values_of(query, per_process) : (struct span_values){0};
    struct bounds bounds = span_bounds(query, METRIC_LIVE);
    struct process_list list = {0};
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (query->process_selected[i] && (process_ran_within(process, &bounds) || cpu[i]))
            VEC_PUSH(list.rows,
                     (struct process_row){
                         .process = process,
                         .name = profile_text(profile, process->name),
                         .count = process->count,
                         .heap_seen = process->allocator,
                         .is_heap_whole = heap_was_wholly_seen(profile, process),
                         .peak_bytes = peak[i],
                         .peak_ns = peaks.instants ? peaks.instants[i].time_ns : process->peak_ns,
                         .mapped_peak_bytes = mapped[i],
                         .max_rss_bytes = find_max_rss(query, process, &bounds),
                         .has_breakdown =
                             process->breakdown.rss &&
                             (!bounds.limited || (process->breakdown.time_ns >= bounds.from_ns &&
                                                  process->breakdown.time_ns <= bounds.to_ns)),
                         .allocations = allocs[i],
                         .allocated_bytes = bytes[i],
                         .leaked_bytes = leaked[i],
                         .cpu_microseconds = cpu[i],
                     });
    }
    span_values_free(&peaks);
    free(cpu);
    free(leaked);
    free(bytes);
    free(allocs);
    free(mapped);
    free(peak);
    return list;
}

static int64_t size_of(const struct process_row *row)
{
    return row->is_heap_whole ? MAX(row->peak_bytes, row->mapped_peak_bytes) : row->max_rss_bytes;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct process_row *a = left, *b = right;
    int order = ORDER(size_of(b), size_of(a));
    return order ? order : ORDER(a->process, b->process);
}

static int compare_times(const void *left, const void *right)
{
    const struct process_row *a = left, *b = right;
    int order = ORDER(b->cpu_microseconds, a->cpu_microseconds);
    return order ? order : compare_sizes(left, right);
}

static void fold_into(struct process_row *sum, const struct process_row *row)
{
    sum->process = NULL;
    sum->name = sum->name == row->name ? sum->name : NULL;
    sum->count += row->count;
    sum->heap_seen |= row->heap_seen;
    sum->is_heap_whole &= row->is_heap_whole;
    sum->peak_bytes = MAX(sum->peak_bytes, row->peak_bytes);
    sum->mapped_peak_bytes = MAX(sum->mapped_peak_bytes, row->mapped_peak_bytes);
    sum->max_rss_bytes = MAX(sum->max_rss_bytes, row->max_rss_bytes);
    sum->allocations += row->allocations;
    sum->allocated_bytes += row->allocated_bytes;
    sum->leaked_bytes += row->leaked_bytes;
    sum->cpu_microseconds += row->cpu_microseconds;
}

/* `rows` are in order of rank, so the first names get rows of their own. */
static void add_folded(struct process_list *outline, const struct process_row *rows, size_t count)
{
    size_t first = outline->rows.count;
    for (const struct process_row *row = rows; row < rows + count; row++) {
        size_t i = first;
        while (i < outline->rows.count && i + 1 < first + MAX_FOLDED_ROWS &&
               outline->rows.items[i].name != row->name)
            i++;
        if (i == outline->rows.count)
            VEC_PUSH(outline->rows, *row);
        else
            fold_into(&outline->rows.items[i], row);
    }
}

/* Adds the kept images whose nearest kept ancestor is `parent`, each with its own below it. */
static void add_family(struct process_list *outline, const struct process_row *const *kept,
                       const uint32_t *ancestors, size_t count, uint32_t parent, size_t depth)
{
    for (uint32_t i = 0; i < count; i++) {
        if (!kept[i] || ancestors[i] != parent)
            continue;
        size_t index = VEC_PUSH(outline->rows, *kept[i]);
        outline->rows.items[index].depth = depth;
        add_family(outline, kept, ancestors, count, i, depth + 1);
    }
}

static void add_tree(struct process_list *outline, const struct profile *profile,
                     const struct process_row *rows, size_t row_count)
{
    size_t count = profile->processes.count;
    const struct process_row **kept = xcalloc(count, sizeof(void *));
    for (size_t i = 0; i < row_count; i++)
        kept[rows[i].process - profile->processes.items] = &rows[i];
    uint32_t *ancestors = xcalloc(count, sizeof *ancestors);
    for (size_t i = 0; i < count; i++) {
        uint32_t parent = profile->processes.items[i].parent;
        ancestors[i] = parent == PROFILE_NONE || kept[parent] ? parent : ancestors[parent];
    }
    add_family(outline, kept, ancestors, count, PROFILE_NONE, 0);
    free(ancestors);
    free(kept);
}

static bool only_called_exec(const struct process_row *row, bool by_heap)
{
    if (row->process->ending != PROFILE_ENDING_EXEC ||
        row->cpu_microseconds >= MAX_EXEC_MICROSECONDS)
        return false;
    return !by_heap || (row->heap_seen && !row->allocations && !row->mapped_peak_bytes);
}

/* A recording of the whole system has many, and no image that stands for a command. */
static bool has_one_root(const struct profile *profile)
{
    size_t roots = 0;
    VEC_EACH (process, profile->processes)
        roots += process->parent == PROFILE_NONE;
    return roots == 1;
}

struct process_list processes_outline(const struct profile *profile,
                                      const struct process_list *list, size_t max_rows)
{
    struct process_list ranked = {0}, outline = {0};
    bool by_heap = recorded_heap(profile), is_family = by_heap || has_one_root(profile);
    VEC_EACH (row, list->rows)
        if (!ranked.rows.count || !only_called_exec(row, by_heap))
            VEC_PUSH(ranked.rows, *row);
    size_t count = ranked.rows.count, kept = count <= max_rows ? count : max_rows - MAX_FOLDED_ROWS;
    if (count) {
        size_t pinned = is_family ? 1 : 0;
        qsort(ranked.rows.items + pinned, count - pinned, sizeof *ranked.rows.items,
              by_heap ? compare_sizes : compare_times);
        if (is_family)
            add_tree(&outline, profile, ranked.rows.items, kept);
        for (size_t i = 0; !is_family && i < kept; i++)
            VEC_PUSH(outline.rows, ranked.rows.items[i]);
        add_folded(&outline, ranked.rows.items + kept, count - kept);
    }
    VEC_FREE(ranked.rows);
    return outline;
}

size_t processes_outline_find(const struct profile *profile, const struct process_list *outline,
                              const struct process_row *row)
{
    size_t folded = SIZE_MAX;
    for (size_t i = 0; i < outline->rows.count; i++) {
        const struct process_row *own = &outline->rows.items[i];
        if (own->process == row->process)
            return i;
        if (!own->process && folded == SIZE_MAX && (!own->name || own->name == row->name))
            folded = i;
    }
    return only_called_exec(row, recorded_heap(profile)) ? SIZE_MAX : folded;
}
