#include "transform/rss_metric.h"

#include "base/memory.h"

#include <sys/param.h>

enum { PART_HEAP, PART_ANONYMOUS, PART_FILES, PART_SHARED, PARTS };

static uint32_t add_label(struct profile *profile, const char *text)
{
    char *name = xasprintf("[%s]", text);
    uint32_t function = (uint32_t)VEC_PUSH(
        profile->functions,
        (struct profile_function){.name = string_table_add(&profile->strings, name)});
    free(name);
    uint32_t frame =
        (uint32_t)VEC_PUSH(profile->frames, (struct profile_frame){.function = function});
    uint32_t location = (uint32_t)VEC_PUSH(
        profile->locations,
        (struct profile_location){.module = PROFILE_NONE, .first_frame = frame, .frame_count = 1});
    return (uint32_t)VEC_PUSH(profile->stacks, (struct profile_stack){0, location});
}

/* The first thread of each process, which gets one if it has none. */
static uint32_t *find_threads(struct profile *profile)
{
    uint32_t *threads = xreallocarray(NULL, profile->processes.count, sizeof *threads);
    memset(threads, 0xff, profile->processes.count * sizeof *threads);
    for (uint32_t i = (uint32_t)profile->threads.count; i--;)
        threads[profile->threads.items[i].process] = i;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (threads[i] == PROFILE_NONE)
            threads[i] = (uint32_t)VEC_PUSH(
                profile->threads, (struct profile_thread){i, process->pid, 1, process->name});
    }
    return threads;
}

static int64_t *extend(int64_t *values, size_t old_count, size_t count)
{
    values = xreallocarray(values, count, sizeof *values);
    memset(values + old_count, 0, (count - old_count) * sizeof *values);
    return values;
}

/* A heap that is larger than the anonymous memory is not all resident. */
static int64_t part_at(const struct profile_point *point, int part)
{
    uint64_t anonymous = point->rss_bytes - point->rss_file_bytes - point->rss_shared_bytes;
    uint64_t heap = MIN(point->heap_bytes, anonymous);
    uint64_t bytes[PARTS] = {heap, anonymous - heap, point->rss_file_bytes,
                             point->rss_shared_bytes};
    return (int64_t)bytes[part];
}

static void add_history(struct profile *profile, uint32_t first_row)
{
    size_t first = profile->changes.count;
    for (uint32_t part = 0; part < PARTS; part++)
        for (uint32_t point = 0; point < profile->points.count; point++)
            VEC_PUSH(profile->changes, (struct profile_change){first_row + part, point});
    VEC_EACH (column, profile->columns)
        if (column->history)
            column->changes = extend(column->changes, first, profile->changes.count);
    int64_t *change = profile_add_history(profile, METRIC_RSS, HISTORY_LEVEL) + first;
    for (int part = 0; part < PARTS; part++)
        VEC_EACH (point, profile->points)
            *change++ = part_at(point, part) -
                        (point == profile->points.items ? 0 : part_at(point - 1, part));
}

/* Sums of levels and of their changes have to fit in 63 bits, whatever a file holds. */
static bool is_plausible(const struct profile *profile)
{
    uint64_t most = INT64_MAX / PARTS / (profile->processes.count + profile->points.count + 1);
    VEC_EACH (process, profile->processes)
        if (MAX(process->max_rss_bytes, process->rss_share_bytes) > most)
            return false;
    VEC_EACH (point, profile->points)
        if (point->rss_bytes > most)
            return false;
    return true;
}

void profile_add_rss(struct profile *profile, bool with_history)
{
    static const char *const part_names[PARTS] = {"heap", "other anonymous memory",
                                                  "files and code", "shared memory"};
    const struct profile_process *largest = NULL;
    bool has_shares = false, is_one_process = true;
    VEC_EACH (process, profile->processes) {
        largest = !largest || process->max_rss_bytes > largest->max_rss_bytes ? process : largest;
        has_shares |= process->rss_share_bytes != 0;
        is_one_process &= process->pid == profile->processes.items->pid && process->count == 1;
    }
    if (!largest || !largest->max_rss_bytes || !(has_shares || is_one_process) ||
        !is_plausible(profile) || profile_find_column(profile, METRIC_RSS))
        return;
    with_history &= profile->points.count > 0;

    size_t first = profile->rows.count, count = profile->processes.count;
    uint32_t *threads = find_threads(profile);
    struct map labels = {0};
    for (size_t i = 0; i < count; i++) {
        string_id name = profile->processes.items[i].name;
        if (!map_get(&labels, name))
            map_put(&labels, name, add_label(profile, profile_text(profile, name)));
        VEC_PUSH(profile->rows,
                 (struct profile_row){threads[i], .stack = (uint32_t)map_get(&labels, name)});
    }
    for (int part = 0; with_history && part < PARTS; part++)
        VEC_PUSH(profile->rows,
                 (struct profile_row){threads[0], .stack = add_label(profile, part_names[part])});
    map_free(&labels);
    free(threads);
    VEC_EACH (column, profile->columns)
        column->values = extend(column->values, first, profile->rows.count);

    int64_t *shares = profile_add_column(profile, METRIC_RSS, PROFILE_UNIT_BYTES) + first;
    char *name = column_name(PER_PROCESS_PREFIX, NULL, METRIC_RSS);
    int64_t *own = profile_add_column(profile, name, PROFILE_UNIT_BYTES) + first;
    free(name);
    for (size_t i = 0; i < count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        own[i] = (int64_t)process->max_rss_bytes;
        shares[i] = !is_one_process      ? (int64_t)process->rss_share_bytes
                    : process == largest ? own[i]
                                         : 0;
    }
    if (with_history)
        add_history(profile, (uint32_t)(first + count));
}
