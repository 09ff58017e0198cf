#include "gperftools/recorder/trim.h"

#include "query/select/interval.h"
#include "query/select/query.h"
#include "transform/subtraction.h"

#include <string.h>

static void keep_columns(struct profile *profile, bool sampled)
{
    size_t kept = 0;
    VEC_EACH (column, profile->columns) {
        if (metric_is_of_threads(profile_text(profile, column->name)) == sampled) {
            profile->columns.items[kept++] = *column;
        } else {
            free(column->values);
            free(column->changes);
        }
    }
    profile->columns.count = kept;
}

void trim_to_heap(struct profile *profile)
{
    keep_columns(profile, false);
    profile->cpu_source = PROFILE_CPU_OFF;
    profile->cpu_hz = 0;
}

void trim_to_cpu(struct profile *profile)
{
    keep_columns(profile, true);
    VEC_EACH (histogram, profile->histograms) {
        VEC_FREE(histogram->limits);
        VEC_FREE(histogram->cells);
    }
    profile->histograms.count = 0;
    profile->peak_ns = profile->peak_stack = 0;
    VEC_EACH (process, profile->processes) {
        process->allocator = process->peak_ns = process->peak_stack = 0;
        process->breakdown = (struct profile_breakdown){0};
        process->unseen_bytes = process->unseen_allocator = 0;
        process->cross_check = (struct profile_cross_check){0};
    }
    VEC_EACH (point, profile->points) {
        point->flags &= ~(uint32_t)POINT_PEAK;
        point->live_bytes = point->heap_bytes = point->mapped_bytes = 0;
        point->allocs = point->allocated_bytes = 0;
    }
}

void trim_earlier(struct profile *profile, const struct profile *earlier)
{
    struct subtraction subtraction = subtraction_begin(earlier, profile);
    VEC_EACH (column, profile->columns) {
        const struct profile_column *before =
            profile_find_column(earlier, profile_text(profile, column->name));
        if (before)
            subtract_totals(&subtraction, column->values, before->values);
        free(column->changes);
        column->changes = NULL;
        column->history = HISTORY_NONE;
    }
    subtraction_free(&subtraction);
    profile->points.count = profile->changes.count = profile->sightings.count = 0;
    profile->marks.count = profile->readings.count = 0;
    profile->start_unix_ns += earlier->duration_ns;
    profile->duration_ns -= earlier->duration_ns;
    VEC_EACH (process, profile->processes) {
        process->start_ns = 0;
        process->end_ns = profile->duration_ns;
    }
}

uint64_t column_sum(const struct profile *profile, const char *name)
{
    return (uint64_t)column_total(profile, profile_find_column(profile, name));
}

void trim_to_kernel_count(struct profile *profile)
{
    uint64_t counted = profile->cpu_ns / 1000,
             reported = column_sum(profile, METRIC_CPU) + column_sum(profile, METRIC_OVERHEAD);
    for (size_t row = profile->rows.count; counted > reported && row--;) {
        uint32_t stack = profile->rows.items[row].stack;
        if (stack &&
            strcmp(call_name(profile, innermost_call(profile, stack)), PROFILE_UNSAMPLED) == 0) {
            profile_find_column(profile, METRIC_CPU)->values[row] += (int64_t)(counted - reported);
            return;
        }
    }
}
