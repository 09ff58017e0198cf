#include "query/interval/peaks.h"

#include "base/memory.h"
#include "query/history.h"
#include "query/interval/columns.h"
#include "query/span_values.h"

#include <string.h>
#include <sys/param.h>

/* A column of peaks is taken at one instant for each group of rows: an image, or the whole tree. */
static size_t group_of(const struct profile *profile, bool per_process, size_t row)
{
    return per_process ? row_process(profile, row) : 0;
}

static uint64_t key_of(const struct profile *profile, bool per_process, size_t group)
{
    if (!per_process)
        return 0;
    const struct profile_process *process = &profile->processes.items[group];
    uint64_t key = process->pid;
    for (const char *at = profile_text(profile, process->name); *at; at++)
        key = hash_mix(key) + (unsigned char)*at;
    return key;
}

static int64_t *sum_groups(const struct profile *profile, const struct profile_column *column,
                           bool per_process)
{
    int64_t *sums = xcalloc(profile->processes.count + 1, sizeof *sums);
    for (size_t row = 0; column && row < profile->rows.count; row++)
        sums[group_of(profile, per_process, row)] += column->values[row];
    return sums;
}

/* By group, whether its peak is above the earlier snapshot's. */
static bool *find_records(const struct profile *earlier, const struct profile *later,
                          const char *name, bool per_process)
{
    struct map old = {0};
    int64_t *sums = sum_groups(earlier, profile_find_column(earlier, name), per_process);
    for (size_t group = 0; group < earlier->processes.count; group++) {
        uint64_t key = key_of(earlier, per_process, group);
        if ((uint64_t)sums[group] > map_get(&old, key))
            map_put(&old, key, (uint64_t)sums[group]);
    }
    free(sums);
    bool *is_record = xcalloc(later->processes.count + 1, sizeof *is_record);
    sums = sum_groups(later, profile_find_column(later, name), per_process);
    for (size_t group = 0; group < later->processes.count; group++)
        is_record[group] = (uint64_t)sums[group] > map_get(&old, key_of(later, per_process, group));
    free(sums);
    map_free(&old);
    return is_record;
}

static void choose_column(struct profile *draft, size_t index, const struct profile *earlier,
                          const struct query *query)
{
    const struct profile *later = query->profile;
    const struct profile_column *column = &later->columns.items[index];
    const char *name = profile_text(later, column->name);
    bool per_process = metric_is_twin(name);
    bool *is_record = find_records(earlier, later, name, per_process);
    struct span_values stored = span_values_of(query, column);
    for (size_t row = 0; row < later->rows.count; row++)
        if (!is_record[group_of(later, per_process, row)])
            draft->columns.items[index].values[row] = stored.values ? stored.values[row] : 0;

    if (stored.instants && strcmp(name, METRIC_PEAK) == 0 && !is_record[0]) {
        draft->peak_ns = stored.instants[0].time_ns;
        draft->peak_stack = 0;
    } else if (stored.instants && strcmp(name, METRIC_PER_PROCESS(METRIC_PEAK)) == 0) {
        for (size_t i = 0; i < later->processes.count; i++) {
            if (!is_record[i]) {
                draft->processes.items[i].peak_ns = stored.instants[i].time_ns;
                draft->processes.items[i].peak_stack = 0;
            }
        }
    }
    span_values_free(&stored);
    free(is_record);
}

uint64_t peaks_choose(struct profile *draft, const struct profile *earlier,
                      const struct profile *later)
{
    if (!earlier->duration_ns || !later->points.count)
        return 0;
    uint32_t last = (uint32_t)later->points.count - 1, first = last;
    uint64_t ceiling = 0;
    for (uint32_t point = last; point_time(later, point) > earlier->duration_ns; point--) {
        ceiling = MAX(ceiling, later->points.items[point].heap_bytes);
        if (later->points.items[point].flags & POINT_HAS_HEAP)
            first = point;
    }
    struct query query = {later, .span = {SPAN_RANGE, .heap = {first, last}}};
    for (size_t i = 0; i < later->columns.count; i++)
        if (column_kind_of(profile_text(later, later->columns.items[i].name)) >= COLUMN_HIGHEST)
            choose_column(draft, i, earlier, &query);
    const struct profile_column *peak = profile_find_column(draft, METRIC_PEAK);
    return peak && ceiling > (uint64_t)column_total(draft, peak) ? ceiling : 0;
}
