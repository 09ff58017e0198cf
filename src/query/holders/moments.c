#include "query/holders/moments.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/suggestion.h"
#include "query/select/history.h"

#include <string.h>
#include <sys/param.h>

static bool is_within_a_tenth(int64_t bytes, int64_t peak)
{
    return peak && bytes >= peak - peak / 10;
}

/* Which mark of its name a scan came nearest to, from 1; or 0 without a timeline. */
static uint32_t find_occurrence(const struct profile *profile, const struct profile_scan *scan)
{
    uint32_t count = 0, nearest = 0;
    uint64_t least = UINT64_MAX;
    VEC_EACH (mark, profile->marks) {
        if (mark->name != scan->mark)
            continue;
        uint64_t time_ns = point_time(profile, mark->point);
        uint64_t distance = MAX(time_ns, scan->time_ns) - MIN(time_ns, scan->time_ns);
        count++;
        if (distance < least) {
            least = distance;
            nearest = count;
        }
    }
    return nearest;
}

static string_id name_mark(struct string_table *names, const char *mark, uint32_t occurrence)
{
    bool is_plain = occurrence == 1 && *mark && strcmp(mark, MOMENT_PEAK_NAME) != 0 &&
                    strcmp(mark, MOMENT_END_NAME) != 0;
    char *name = is_plain ? xstrdup(mark) : xasprintf("%s#%u", mark, occurrence);
    string_id id = string_table_add(names, name);
    free(name);
    return id;
}

static void name_moments(struct scan_index *index)
{
    const struct profile *profile = index->profile;
    struct map latest = {0}; /* occurrence, by process and mark */
    for (size_t i = 0; i < profile->scans.count; i++) {
        const struct profile_scan *scan = &profile->scans.items[i];
        struct scan_entry *entry = &index->entries[i];
        if (scan->moment == MOMENT_END || scan->moment == MOMENT_PEAK)
            entry->moment = string_table_add(
                &index->names, scan->moment == MOMENT_END ? MOMENT_END_NAME : MOMENT_PEAK_NAME);
        if (scan->moment != MOMENT_MARK)
            continue;
        uint64_t key = map_pair(scan->process, scan->mark);
        uint32_t by_time = find_occurrence(profile, scan), next = map_get(&latest, key) + 1;
        bool is_folded = profile->processes.items[scan->process].count > 1;
        entry->occurrence = by_time && is_folded ? by_time : MAX(by_time, next);
        map_put(&latest, key, entry->occurrence);
        entry->moment =
            name_mark(&index->names, profile_text(profile, scan->mark), entry->occurrence);
    }
    map_free(&latest);
}

/* A scan at a mark or at the end may be nearer to the peak than the one that was meant to be. */
static void find_nearest_to_peaks(struct scan_index *index)
{
    const struct profile *profile = index->profile;
    struct highest {
        int64_t bytes;
        string_id moment;
        bool was_sought;
    } *highest = xcalloc(profile->processes.count, sizeof *highest);
    struct map sums = {0}; /* by process and moment */
    for (size_t i = 0; i < profile->scans.count; i++) {
        const struct profile_scan *scan = &profile->scans.items[i];
        const struct scan_entry *entry = &index->entries[i];
        if (!entry->moment || !entry->bytes)
            continue;
        uint64_t key = map_pair(scan->process, entry->moment);
        int64_t sum = (int64_t)map_get(&sums, key) + entry->bytes;
        map_put(&sums, key, (uint64_t)sum);
        struct highest *own = &highest[scan->process];
        own->was_sought |= scan->moment == MOMENT_PEAK;
        if (sum > own->bytes)
            *own = (struct highest){sum, entry->moment, own->was_sought};
    }
    for (size_t i = 0; i < profile->scans.count; i++) {
        uint32_t process = profile->scans.items[i].process;
        const struct highest *own = &highest[process];
        index->entries[i].is_near_peak =
            own->moment == index->entries[i].moment &&
            (own->was_sought || is_within_a_tenth(own->bytes, index->peaks[process]));
        if (index->entries[i].is_near_peak)
            string_table_add(&index->names, MOMENT_PEAK_NAME);
    }
    map_free(&sums);
    free(highest);
}

struct scan_index scan_index_build(const struct profile *profile)
{
    struct scan_index index = {profile,
                               .entries = xcalloc(profile->scans.count, sizeof *index.entries)};
    const struct profile_column *peaks = metric_find_per_process(profile, NULL, METRIC_PEAK);
    index.peaks = rows_sum_by_process(profile, peaks ? peaks->values : NULL);
    VEC_EACH (holding, profile->holdings)
        index.entries[profile->holders.items[holding->holder].scan].bytes +=
            (int64_t)holding->bytes;
    name_moments(&index);
    find_nearest_to_peaks(&index);
    return index;
}

void scan_index_free(struct scan_index *index)
{
    string_table_free(&index->names);
    free(index->entries);
    free(index->peaks);
}

/* What has exited is no part of a snapshot's present, unless it is asked for. */
static bool is_gone(const struct query *query, const struct profile_process *process)
{
    return query->profile->ending == PROFILE_ENDING_RUNNING && !query->options.process &&
           process->ending != PROFILE_ENDING_RUNNING;
}

static void choose_scans(struct scan_set *set, const struct query *query,
                         const struct scan_index *index, string_id moment)
{
    const struct profile *profile = query->profile;
    bool *counted = xcalloc(profile->processes.count, sizeof *counted), knows_peaks = true;
    size_t count = 0;
    for (size_t i = 0; moment && i < profile->scans.count; i++) {
        const struct profile_scan *scan = &profile->scans.items[i];
        const struct profile_process *process = &profile->processes.items[scan->process];
        set->chosen[i] = (query->process_selected[scan->process] || query->selects_nothing) &&
                         (set->kind == MOMENT_PEAK ? index->entries[i].is_near_peak
                                                   : index->entries[i].moment == moment) &&
                         !(set->kind == MOMENT_END && is_gone(query, process));
        if (!set->chosen[i])
            continue;
        set->bytes += index->entries[i].bytes;
        set->time_ns = count++ || process->count > 1 ? TIME_UNKNOWN : scan->time_ns;
        set->is_end &= scan->moment == MOMENT_END;
        knows_peaks &= process->count == 1 && index->peaks[scan->process];
        if (!counted[scan->process]) {
            set->process_count += process->count;
            set->peak_bytes += index->peaks[scan->process];
        }
        counted[scan->process] = true;
    }
    set->peak_bytes = knows_peaks ? set->peak_bytes : 0;
    free(counted);
}

static bool fail_for_no_scans(const struct profile *profile, struct error *error)
{
    if (profile->imported)
        return FAIL(error, "this profile has no holders, since another tool made it; "
                           "'cairn record --holders' finds them");
    if (!recorded_heap(profile))
        return FAIL(error, "this profile has no holders, since its heap was not recorded; "
                           "record with --holders, and without --heap off");
    if (profile->sample_bytes)
        return FAIL(error, "this profile has no holders, since its heap was sampled and a scan "
                           "must know every block; record with --holders and --heap exact");
    VEC_EACH (note, profile->notes)
        if (note->kind == NOTE_NOT_SCANNED)
            return FAIL(error, "this profile has no holders, which take --holders and a scan. %s",
                        note->text);
    if (profile->interval_of)
        return FAIL(error, "no scan for holders was made in this interval; ask a running recording "
                           "with 'cairn snapshot --holders'");
    return FAIL(error, "this profile has no holders; record with 'cairn record --holders', or ask "
                       "a running recording with 'cairn snapshot --holders'");
}

static bool fail_for_process(const struct query *query, struct error *error)
{
    const struct profile *profile = query->profile;
    struct listing names = {0};
    VEC_EACH (scan, profile->scans)
        listing_add(&names, profile_text(profile, profile->processes.items[scan->process].name));
    return FAIL(error, "process '%s' was not scanned; these were: %s", query->options.process,
                listing_finish(&names));
}

static bool fail_for_moment(const struct query *query, const struct scan_index *index,
                            const char *moment, struct error *error)
{
    const struct profile *profile = query->profile;
    struct suggestion suggestion = {.typed = moment};
    struct listing names = {0};
    for (size_t i = 0; i < profile->scans.count; i++) {
        const struct scan_entry *entry = &index->entries[i];
        if (!entry->moment || !query->process_selected[profile->scans.items[i].process])
            continue;
        const char *name = string_table_get(&index->names, entry->moment);
        if (strcmp(name, moment) == 0)
            return FAIL(error, "only processes that have ended were scanned; choose one with "
                               "--process, or take 'cairn snapshot --holders'");
        if (entry->is_near_peak)
            listing_add(&names, MOMENT_PEAK_NAME);
        listing_add(&names, name);
        suggestion_consider(&suggestion, name);
    }
    if (!names.length && query->options.process)
        return fail_for_process(query, error);
    if (strcmp(moment, MOMENT_PEAK_NAME) == 0)
        return FAIL(error,
                    "the heap was not scanned near its peak, which takes 'cairn record "
                    "--holders'; --at can be: %s",
                    listing_finish(&names));
    return FAIL(error, "the heap was not scanned at '%s'%s --at can be: %s", moment,
                hint_of(suggestion.best).text, listing_finish(&names));
}

static string_id find_moment(const struct scan_index *index, const char *moment)
{
    string_id id = string_table_find(&index->names, moment);
    const char *hash = strrchr(moment, '#');
    if (id || !hash || strcmp(hash, "#1") != 0)
        return id;
    char *mark = xasprintf("%.*s", (int)(hash - moment), moment);
    if (strcmp(mark, MOMENT_PEAK_NAME) != 0 && strcmp(mark, MOMENT_END_NAME) != 0)
        id = string_table_find(&index->names, mark);
    free(mark);
    return id;
}

bool scan_set_init(struct scan_set *set, const struct query *query, const char *moment,
                   struct error *error)
{
    const struct profile *profile = query->profile;
    if (!profile->scans.count)
        return fail_for_no_scans(profile, error);
    *set = (struct scan_set){.kind = strcmp(moment, MOMENT_PEAK_NAME) == 0  ? MOMENT_PEAK
                                     : strcmp(moment, MOMENT_END_NAME) == 0 ? MOMENT_END
                                                                            : MOMENT_MARK,
                             .name = xstrdup(moment),
                             .chosen = xcalloc(profile->scans.count, sizeof *set->chosen),
                             .is_end = true};
    struct scan_index index = scan_index_build(profile);
    choose_scans(set, query, &index, find_moment(&index, moment));
    bool ok = set->process_count || fail_for_moment(query, &index, moment, error);
    scan_index_free(&index);
    if (!ok)
        scan_set_free(set);
    return ok;
}

void scan_set_free(struct scan_set *set)
{
    free(set->name);
    free(set->chosen);
    *set = (struct scan_set){0};
}

/* -1 if it was not scanned then. */
static int64_t bytes_at(const struct query *query, const char *moment)
{
    struct scan_set set = {0};
    struct error unused = {0};
    if (!scan_set_init(&set, query, moment, &unused))
        return -1;
    int64_t bytes = set.bytes;
    scan_set_free(&set);
    return bytes;
}

const char *moment_by_default(const struct query *queries, size_t count)
{
    bool has_peak = true, has_end = true, prefers_end = false;
    for (const struct query *query = queries; query < queries + count; query++) {
        int64_t peak = bytes_at(query, MOMENT_PEAK_NAME), end = bytes_at(query, MOMENT_END_NAME);
        has_peak &= peak >= 0;
        has_end &= end >= 0;
        prefers_end |= query->profile->ending == PROFILE_ENDING_RUNNING || end > peak;
    }
    return has_peak && !(prefers_end && has_end) ? MOMENT_PEAK_NAME : MOMENT_END_NAME;
}

static void note_unscanned(struct notes *notes, const struct scan_set *set,
                           const struct query *query)
{
    const struct profile *profile = query->profile;
    const struct profile_column *column = set->kind == MOMENT_PEAK
                                              ? metric_find_per_process(profile, NULL, METRIC_PEAK)
                                              : metric_find_column(profile, NULL, METRIC_LIVE);
    int64_t *bytes = rows_sum_by_process(profile, column ? column->values : NULL), missing = 0;
    for (size_t i = 0; i < profile->scans.count; i++)
        if (set->chosen[i])
            bytes[profile->scans.items[i].process] = 0;
    struct listing names = {0};
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (!bytes[i] || !query->process_selected[i])
            continue;
        missing += bytes[i];
        listing_add(&names, profile_text(profile, profile->processes.items[i].name));
    }
    char size[SIZE_TEXT_BYTES];
    size_format((double)missing, size);
    if (missing > set->bytes / 100)
        notes_add(notes, NOTE_SELECTION,
                  "The holders leave out %s of processes that were not scanned then: %s.", size,
                  listing_finish(&names));
    free(bytes);
}

void scan_set_add_notes(struct notes *notes, const struct scan_set *set, const struct query *query)
{
    if (set->kind != MOMENT_MARK)
        note_unscanned(notes, set, query);
    if (set->kind != MOMENT_PEAK)
        return;
    if (set->process_count > 1)
        notes_add(notes, NOTE_SELECTION,
                  "The holders are of each process near its own peak, so they may add up to more "
                  "than was live at any one time.");
    if (set->peak_bytes && !is_within_a_tenth(set->bytes, set->peak_bytes))
        notes_add(notes, NOTE_SELECTION,
                  "No scan came within a tenth of the peak, so its holders may differ. A "
                  "call to cairn_mark there has the heap scanned at that very point.");
}
