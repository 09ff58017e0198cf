#include "profile/validate.h"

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

static bool account_adds_up(const struct profile_account *account)
{
    uint64_t sum = 0;
    return accumulate(&sum, account->heap) && accumulate(&sum, account->allocator) &&
           accumulate(&sum, account->mappings) && accumulate(&sum, account->files) &&
           accumulate(&sum, account->stacks) && accumulate(&sum, account->cairn) &&
           sum <= account->rss && account->rss <= INT64_MAX && account->heap <= account->heap_asked;
}

static bool validate_run(const struct profile *profile, struct error *error)
{
    REQUIRE_EACH(profile->command, is_string(profile, *entry), "argument %zu is not a string")
    REQUIRE_EACH(profile->warnings, is_string(profile, *entry), "warning %zu is not a string")
    uint64_t images = 0, threads = 0;
    REQUIRE_EACH(profile->processes,
                 is_optional_index(entry->parent, i) && entry->count &&
                     accumulate(&images, entry->count) && is_string(profile, entry->name) &&
                     is_string(profile, entry->command) && is_string(profile, entry->allocator) &&
                     entry->max_rss_bytes <= INT64_MAX && is_ending(entry->ending),
                 "process %zu has a bad parent, count, string, size or ending")
    REQUIRE_EACH(profile->processes, account_adds_up(&entry->account),
                 "the resident memory of process %zu does not add up")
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
    REQUIRE_EACH(profile->modules,
                 is_string(profile, entry->path) && is_string(profile, entry->build_id) &&
                     (unsigned)entry->symbols <= PROFILE_SYMBOLS_LINES,
                 "module %zu has a bad string or kind of symbols")
    REQUIRE_EACH(profile->functions,
                 is_string(profile, entry->name) && is_string(profile, entry->linkage_name),
                 "function %zu has a bad name")
    REQUIRE_EACH(profile->frames,
                 entry->function < profile->functions.count && is_string(profile, entry->file),
                 "frame %zu has a bad function or file")
    REQUIRE_EACH(profile->locations,
                 is_optional_index(entry->module, profile->modules.count) && entry->frame_count &&
                     (uint64_t)entry->first_frame + entry->frame_count <= profile->frames.count,
                 "location %zu has a bad module or frames")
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

bool profile_validate(const struct profile *profile, struct error *error)
{
    struct map column_names = {0}, histogram_names = {0};
    bool ok = validate_run(profile, error) && validate_code(profile, error) &&
              validate_columns(profile, &column_names, error) &&
              validate_histograms(profile, &histogram_names, error);
    map_free(&column_names);
    map_free(&histogram_names);
    return ok;
}
