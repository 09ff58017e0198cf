#include "profile/file.h"

/* Fails unless `condition` holds for each `entry` of a table, whose index is `i`. */
#define REQUIRE_EACH(table, condition, problem)                      \
    for (size_t i = 0; i < (table).count; i++) {                     \
        const __typeof__(*(table).items) *entry = &(table).items[i]; \
        if (!(condition))                                            \
            return FAIL(error, problem, i);                          \
    }

static bool is_string(const struct profile *profile, string_id id)
{
    return id < profile->strings.texts.count;
}

static bool is_optional_index(uint32_t index, size_t count)
{
    return index == PROFILE_NONE || index < count;
}

static bool is_ending(enum profile_ending ending)
{
    return (unsigned)ending <= PROFILE_ENDING_RUNNING;
}

/* Adds to a sum that has to fit in int64_t. */
static bool accumulate(uint64_t *sum, uint64_t value)
{
    return value <= INT64_MAX && (*sum += value) <= INT64_MAX;
}

static bool split_adds_up(const struct profile_breakdown *breakdown)
{
    uint64_t sum = 0;
    return accumulate(&sum, breakdown->pinned) && accumulate(&sum, breakdown->returnable) &&
           accumulate(&sum, breakdown->huge_slack) && sum <= breakdown->allocator &&
           breakdown->arena_tops <= breakdown->returnable && breakdown->swap <= INT64_MAX;
}

static bool breakdown_adds_up(const struct profile_breakdown *breakdown)
{
    uint64_t sum = 0;
    return accumulate(&sum, breakdown->heap) && accumulate(&sum, breakdown->allocator) &&
           accumulate(&sum, breakdown->mappings) && accumulate(&sum, breakdown->files) &&
           accumulate(&sum, breakdown->stacks) && accumulate(&sum, breakdown->cairn) &&
           accumulate(&sum, breakdown->shared) && accumulate(&sum, breakdown->inherited) &&
           accumulate(&sum, breakdown->unseen) && sum <= breakdown->rss &&
           breakdown->rss <= INT64_MAX && breakdown->heap <= breakdown->heap_asked &&
           split_adds_up(breakdown);
}

static bool validate_run(const struct profile *profile, struct error *error)
{
    REQUIRE_EACH(profile->command, is_string(profile, *entry), "argument %zu is not a string")
    uint64_t images = 0, threads = 0;
    REQUIRE_EACH(
        profile->processes,
        is_optional_index(entry->parent, i) && entry->count && accumulate(&images, entry->count) &&
            is_string(profile, entry->name) && is_string(profile, entry->command) &&
            is_string(profile, entry->title) && is_string(profile, entry->allocator) &&
            is_string(profile, entry->unseen_allocator) && entry->unseen_bytes <= INT64_MAX &&
            (entry->attachment.first_rss_bytes | entry->attachment.last_rss_bytes |
             entry->attachment.earlier_bytes | entry->attachment.earlier_frees) <= INT64_MAX &&
            entry->rss_share_bytes <= INT64_MAX && entry->max_rss_bytes <= INT64_MAX &&
            is_ending(entry->ending),
        "process %zu has a bad parent, count, string, size or ending")
    REQUIRE_EACH(profile->processes, breakdown_adds_up(&entry->breakdown),
                 "the resident memory of process %zu does not add up")
    REQUIRE_EACH(profile->accounts,
                 entry->process < profile->processes.count &&
                     (!i || map_pair(entry[-1].process, entry[-1].moment) <
                                map_pair(entry->process, entry->moment)) &&
                     entry->breakdown.time_ns <= INT64_MAX && breakdown_adds_up(&entry->breakdown),
                 "account %zu is out of order, or does not add up")
    REQUIRE_EACH(profile->threads,
                 entry->process < profile->processes.count && entry->count &&
                     accumulate(&threads, entry->count) && is_string(profile, entry->name),
                 "thread %zu has a bad process, count or name")
    if ((unsigned)profile->cpu_source > PROFILE_CPU_TIMER)
        return FAIL(error, "the source of CPU samples is unknown");
    return is_ending(profile->ending) || FAIL(error, "the command has a bad ending");
}

static bool validate_code(const struct profile *profile, struct error *error)
{
    REQUIRE_EACH(
        profile->modules,
        is_string(profile, entry->path) && is_string(profile, entry->build_id) &&
            is_string(profile, entry->suppressions) && is_string(profile, entry->distribution) &&
            is_string(profile, entry->package) && (unsigned)entry->symbols <= PROFILE_SYMBOLS_LINES,
        "module %zu has a bad string or kind of symbols")
    REQUIRE_EACH(profile->functions,
                 is_string(profile, entry->name) && is_string(profile, entry->linkage_name),
                 "function %zu has a bad name")
    REQUIRE_EACH(profile->frames,
                 entry->function < profile->functions.count && is_string(profile, entry->file),
                 "frame %zu has a bad function or file")
    REQUIRE_EACH(profile->locations,
                 is_optional_index(entry->module, profile->modules.count) && entry->frame_count &&
                     is_string(profile, entry->callee) &&
                     (uint64_t)entry->first_frame + entry->frame_count <= profile->frames.count,
                 "location %zu has a bad module, callee or frames")
    REQUIRE_EACH(profile->stacks,
                 i ? entry->parent < i && entry->location < profile->locations.count
                   : entry->parent == PROFILE_NONE && entry->location == PROFILE_NONE,
                 "stack %zu has a bad parent or location")
    return profile->stacks.count || FAIL(error, "the empty stack is missing");
}

static bool is_new_name(const struct profile *profile, string_id name, struct map *taken)
{
    if (!name || !is_string(profile, name) || map_get(taken, name))
        return false;
    map_put(taken, name, true);
    return true;
}

static bool values_fit(const int64_t *values, size_t count)
{
    uint64_t sum = 0;
    for (size_t row = 0; row < count; row++)
        if (!accumulate(&sum, (uint64_t)values[row]))
            return false;
    return true;
}

static bool validate_columns(const struct profile *profile, struct map *names, struct error *error)
{
    REQUIRE_EACH(profile->rows,
                 entry->thread < profile->threads.count && entry->stack < profile->stacks.count,
                 "row %zu has a bad thread or stack")
    REQUIRE_EACH(profile->rows, entry->wait <= profile->waits.count, "row %zu has a bad wait")
    REQUIRE_EACH(profile->waits,
                 is_string(profile, entry->lock) && entry->waiter_stack < profile->stacks.count,
                 "wait %zu has a bad lock or stack")
    REQUIRE_EACH(profile->columns,
                 is_new_name(profile, entry->name, names) &&
                     (unsigned)entry->unit <= PROFILE_UNIT_MICROSECONDS,
                 "metric %zu has a bad name or unit")
    REQUIRE_EACH(profile->columns, values_fit(entry->values, profile->rows.count),
                 "metric %zu has a negative value or too large a sum")
    return true;
}

static bool validate_bins(const struct profile *profile, const struct profile_histogram *histogram,
                          struct error *error)
{
    uint64_t sum = 0;
    REQUIRE_EACH(histogram->limits, i < PROFILE_MAX_HISTOGRAM_LIMITS && (!i || entry[-1] < *entry),
                 "limit %zu of a histogram is out of order or one too many")
    REQUIRE_EACH(histogram->cells,
                 entry->row < profile->rows.count && (!i || entry[-1].row <= entry->row) &&
                     entry->bin <= histogram->limits.count && accumulate(&sum, entry->count),
                 "cell %zu of a histogram has a bad row, bin or count")
    return true;
}

static bool validate_histograms(const struct profile *profile, struct map *names,
                                struct error *error)
{
    REQUIRE_EACH(profile->histograms, is_new_name(profile, entry->name, names),
                 "histogram %zu has a bad name")
    VEC_EACH (histogram, profile->histograms)
        if (!validate_bins(profile, histogram, error))
            return false;
    return true;
}

static bool point_is_sound(const struct profile *profile, const struct profile_point *point,
                           const struct profile_point *before)
{
    uint64_t figures = point->time_ns | point->heap_bytes | point->mapped_bytes | point->rss_bytes |
                       point->allocs | point->allocated_bytes | point->cpu_ns;
    return figures <= INT64_MAX && point->live_bytes <= point->heap_bytes &&
           point->rss_file_bytes <= point->rss_bytes &&
           point->rss_shared_bytes <= point->rss_bytes - point->rss_file_bytes &&
           is_optional_index(point->busiest_thread, profile->threads.count) &&
           point->time_ns >= before->time_ns && point->allocs >= before->allocs &&
           point->allocated_bytes >= before->allocated_bytes && point->cpu_ns >= before->cpu_ns;
}

bool profile_changes_fit(const int64_t *changes, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        if (!accumulate(&sum, changes[i] < 0 ? -(uint64_t)changes[i] : (uint64_t)changes[i]))
            return false;
    return true;
}

static bool validate_timeline(const struct profile *profile, struct error *error)
{
    size_t points = profile->points.count;
#define IS_IN_ORDER_OF_POINT (entry->point < points && (!i || entry[-1].point <= entry->point))
    REQUIRE_EACH(profile->points, point_is_sound(profile, entry, i ? entry - 1 : entry),
                 "point %zu has a bad time, thread or figure")
    REQUIRE_EACH(profile->points, i + 1 < points || (entry->flags & POINT_LAST) == POINT_LAST,
                 "point %zu, the last, has bad flags")
    REQUIRE_EACH(
        profile->changes,
        entry->row < profile->rows.count && entry->point < points &&
            (!i || map_pair(entry[-1].row, entry[-1].point) < map_pair(entry->row, entry->point)),
        "change %zu has a bad row or point")
    REQUIRE_EACH(profile->columns,
                 !entry->history || ((unsigned)entry->history <= HISTORY_SPACETIME &&
                                     profile_changes_fit(entry->changes, profile->changes.count)),
                 "metric %zu has a bad kind of history or too large changes")
    REQUIRE_EACH(profile->sightings,
                 IS_IN_ORDER_OF_POINT && entry->thread < profile->threads.count &&
                     entry->stack < profile->stacks.count &&
                     (unsigned)entry->activity <= ACTIVITY_BLOCKED,
                 "sighting %zu has a bad point, thread, stack or activity")
    REQUIRE_EACH(profile->marks, IS_IN_ORDER_OF_POINT && is_string(profile, entry->name),
                 "mark %zu has a bad point or name")
    REQUIRE_EACH(profile->readings, IS_IN_ORDER_OF_POINT && is_string(profile, entry->counter),
                 "reading %zu has a bad point or counter")
    REQUIRE_EACH(profile->processes, entry->peak_stack < profile->stacks.count,
                 "process %zu has a bad stack at its peak")
    return !profile->peak_stack ||
           (profile->peak_stack < profile->stacks.count &&
            profile->peak_process < profile->processes.count) ||
           FAIL(error, "the peak has a bad stack or process");
}

static bool holder_has_strings(const struct profile *profile, const struct profile_holder *holder)
{
    return is_string(profile, holder->name) && is_string(profile, holder->scope) &&
           is_string(profile, holder->type) && is_string(profile, holder->file) &&
           is_string(profile, holder->element_type);
}

static bool validate_holders(const struct profile *profile, struct error *error)
{
    uint64_t elements = 0, bytes = 0, blocks = 0;
    REQUIRE_EACH(profile->scans,
                 entry->process < profile->processes.count && is_string(profile, entry->mark) &&
                     entry->time_ns <= INT64_MAX,
                 "scan %zu has a bad process, mark or time")
    REQUIRE_EACH(profile->holders,
                 entry->scan < profile->scans.count && is_optional_index(entry->parent, i) &&
                     (entry->parent == PROFILE_NONE ||
                      profile->holders.items[entry->parent].scan == entry->scan) &&
                     holder_has_strings(profile, entry) && accumulate(&elements, entry->count),
                 "holder %zu has a bad scan, parent, string or count")
    REQUIRE_EACH(profile->holdings,
                 entry->holder < profile->holders.count && entry->stack < profile->stacks.count &&
                     is_string(profile, entry->type) && accumulate(&bytes, entry->bytes) &&
                     accumulate(&blocks, entry->blocks),
                 "holding %zu has a bad holder, stack, type or size")
    return true;
}

bool profile_validate(const struct profile *profile, struct error *error)
{
    struct map column_names = {0}, histogram_names = {0};
    bool ok = validate_run(profile, error) && validate_code(profile, error) &&
              validate_columns(profile, &column_names, error) &&
              validate_histograms(profile, &histogram_names, error) &&
              validate_timeline(profile, error) && validate_holders(profile, error);
    map_free(&column_names);
    map_free(&histogram_names);
    return ok;
}
