#include "transform/merge.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"
#include "query/select/interval.h"
#include "transform/between.h"

#include <string.h>
#include <sys/param.h>

/* Since the recording began. */
struct part {
    uint64_t from_ns, to_ns;
};

struct series {
    uint64_t recording;
    struct merger *merger;
    VEC(struct part) parts;
    bool has_rough_peak;
    uint64_t race_margin_bytes; /* the highest of its parts */

    /* Of the latest part. */
    uint64_t end_ns;
    enum profile_ending ending;
    uint32_t status;
    struct notes notes;
};

static struct merger *merger_of_others(struct series_set *set)
{
    return set->others ? set->others : (set->others = merger_new(MERGE_RUNS));
}

static struct series *find_series(struct series_set *set, uint64_t recording)
{
    VEC_EACH (series, set->all)
        if (series->recording == recording)
            return series;
    size_t index =
        VEC_PUSH(set->all, (struct series){recording, .merger = merger_new(MERGE_INTERVALS)});
    return &set->all.items[index];
}

/* The recorder's notes cover the run from its start, so those of the latest part are enough. */
static void take_notes(struct series *series, struct profile *part, bool is_latest)
{
    if (is_latest)
        notes_free(&series->notes);
    VEC_EACH (note, part->notes) {
        if (note->kind == NOTE_INTERVAL_PEAK || note->kind == NOTE_SERIES_PEAK)
            series->has_rough_peak = true;
        else if (is_latest && note->kind != NOTE_INTERVAL)
            notes_add_copy(&series->notes, note, "");
    }
    notes_free(&part->notes);
}

static uint64_t moved(uint64_t time_ns, uint64_t later_ns, uint64_t sooner_ns)
{
    return MAX(time_ns + later_ns, sooner_ns) - sooner_ns;
}

static void move_times(struct profile *profile, uint64_t later_ns, uint64_t sooner_ns)
{
    profile->peak_ns = moved(profile->peak_ns, later_ns, sooner_ns);
    VEC_EACH (scan, profile->scans)
        scan->time_ns = moved(scan->time_ns, later_ns, sooner_ns);
    VEC_EACH (process, profile->processes) {
        uint64_t *times[] = {&process->start_ns, &process->end_ns, &process->peak_ns,
                             &process->breakdown.time_ns};
        for (size_t i = 0; i < COUNT_OF(times); i++)
            *times[i] = moved(*times[i], later_ns, sooner_ns);
    }
}

/* In a finished profile, "live" includes "leaked". So the last interval's leaks are taken out
 * before the join, and those of all intervals are put in after it. */
static void count_leaked_as_live(struct profile *profile, bool counts)
{
    if (profile->ending == PROFILE_ENDING_RUNNING)
        return;
    VEC_EACH (live, profile->columns) {
        const struct profile_column *leaked =
            leaked_column_for(profile, profile_text(profile, live->name));
        if (!leaked ||
            (counts && column_total(profile, leaked) > INT64_MAX - column_total(profile, live)))
            continue;
        for (size_t row = 0; row < profile->rows.count; row++)
            live->values[row] = counts ? live->values[row] + leaked->values[row]
                                       : MAX(live->values[row] - leaked->values[row], 0);
    }
}

bool series_set_add(struct series_set *set, struct profile *profile, struct error *error)
{
    uint64_t recording = profile->interval_of;
    if (!recording || recording > profile->start_unix_ns)
        return merger_add(merger_of_others(set), profile, error);
    struct series *series = find_series(set, recording);
    struct part part = {profile->start_unix_ns - recording, 0};
    part.to_ns = part.from_ns + profile->duration_ns;
    bool is_latest = part.to_ns >= series->end_ns;
    take_notes(series, profile, is_latest);
    VEC_EACH (process, profile->processes)
        if (process->ending == PROFILE_ENDING_RUNNING || !process->end_ns)
            process->count = 0; /* it counts where it ends */
    move_times(profile, part.from_ns, 0);
    count_leaked_as_live(profile, false);
    if (!merger_add_part(series->merger, profile, is_latest, error))
        return false;
    VEC_PUSH(series->parts, part);
    series->race_margin_bytes = MAX(series->race_margin_bytes, profile->race_margin_bytes);
    if (is_latest) {
        series->end_ns = part.to_ns;
        series->ending = profile->ending;
        series->status = profile->status;
    }
    return true;
}

/* A process that ran in an earlier interval and is missing from the latest has called exec, was
 * folded with others of its name, or ended in an interval that is missing. */
static void settle_processes(struct profile *joined, uint64_t latest_ns)
{
    VEC_EACH (process, joined->processes) {
        process->count = MAX(process->count, 1);
        if (process->ending != PROFILE_ENDING_RUNNING || process->end_ns > latest_ns)
            continue;
        process->ending = PROFILE_ENDING_UNKNOWN;
        VEC_EACH (other, joined->processes) {
            if (other != process && other->pid == process->pid && other->end_ns > process->end_ns)
                process->ending = PROFILE_ENDING_EXEC;
            if (!process->allocator && other->name == process->name) /* it had yet to report */
                process->allocator = other->allocator;
        }
    }
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return ORDER(a->from_ns, b->from_ns);
}

/* The parts are in order. */
static void add_notes(struct profile *joined, const struct series *series)
{
    const struct part *parts = series->parts.items;
    bool has_gaps = false, overlaps = false;
    uint64_t reached_ns = parts[0].from_ns;
    VEC_EACH (part, series->parts) {
        has_gaps |= part->from_ns > reached_ns;
        overlaps |= part->from_ns < reached_ns;
        reached_ns = MAX(reached_ns, part->to_ns);
    }
    if (parts[0].from_ns || joined->ending == PROFILE_ENDING_RUNNING)
        interval_add_note(joined, parts[0].from_ns, series->end_ns);
    if (has_gaps)
        notes_add(&joined->notes, NOTE_DATA_MISSING,
                  "Some intervals between the first and the last are missing.");
    if (overlaps)
        notes_add(&joined->notes, NOTE_MERGE,
                  "Some intervals overlap, so what they share counts more than once.");
    /* If the parts cover the run from its start, one of them has its exact peak. */
    if (series->has_rough_peak && (parts[0].from_ns || has_gaps))
        notes_add(&joined->notes, NOTE_SERIES_PEAK,
                  "The peak is the highest of the instants that were stored; between them the heap "
                  "may have been higher.");
    notes_add_all(&joined->notes, &series->notes);
}

static struct profile join(struct series *series)
{
    struct profile joined;
    merger_finish(series->merger, &joined);
    if (series->parts.count) {
        struct part *parts = series->parts.items;
        qsort(parts, series->parts.count, sizeof *parts, compare_parts);
        joined.interval_of = series->recording;
        joined.race_margin_bytes = series->race_margin_bytes; /* its peak is one part's */
        joined.ending = series->ending;
        joined.status = series->status;
        joined.start_unix_ns = series->recording + parts[0].from_ns;
        settle_processes(&joined, parts[series->parts.count - 1].from_ns);
        move_times(&joined, 0, parts[0].from_ns);
        count_leaked_as_live(&joined, true);
        add_notes(&joined, series);
    }
    VEC_FREE(series->parts);
    notes_free(&series->notes);
    return joined;
}

/* In a sum with other runs it is no longer an interval, and rates of growth cannot be added up. */
static void make_ordinary(struct profile *joined, uint64_t recording)
{
    joined->interval_of = 0;
    joined->start_unix_ns = recording; /* by which the merger knows a run that comes twice */
    for (size_t i = joined->columns.count; i--;) {
        struct profile_column *column = &joined->columns.items[i];
        const char *name = profile_text(joined, column->name);
        if (text_starts_with(name, INTERVAL_PREFIX) && strcmp(name, INTERVAL_LIVE_BLOCKS) != 0) {
            free(column->values);
            free(column->changes);
            VEC_SWAP_REMOVE(joined->columns, i);
        }
    }
}

bool series_set_finish(struct series_set *set, struct profile *result, struct error *error)
{
    bool ok = true;
    if (set->all.count == 1 && !set->others) {
        *result = join(&set->all.items[0]);
    } else {
        VEC_EACH (series, set->all) {
            struct profile joined = join(series);
            make_ordinary(&joined, series->recording);
            ok = ok && merger_add(merger_of_others(set), &joined, error);
            profile_free(&joined);
        }
        merger_finish(merger_of_others(set), result);
    }
    VEC_FREE(set->all);
    return ok;
}
