#include "transform/between.h"

#include "base/text.h"
#include "query/advice/findings.h"
#include "query/aggregate/histograms.h"
#include "query/select/interval.h"
#include "query/totals/heap_metrics.h"
#include "transform/carried.h"
#include "transform/merge_code.h"
#include "transform/subtraction.h"

#include <string.h>

enum interval_live { LIVE_AT_END, LIVE_CHANGE };

static uint64_t gain(uint64_t earlier, uint64_t later)
{
    return later > earlier ? later - earlier : 0;
}

/* The kernel's total is known only at the end. */
static uint64_t cpu_so_far(const struct profile *profile)
{
    return profile->cpu_ns || !profile->points.count
               ? profile->cpu_ns
               : profile->points.items[profile->points.count - 1].cpu_ns;
}

/* The later snapshot's rows, with columns, histograms, processes and notes of its own. It
 * borrows all else. */
static struct profile begin_draft(const struct profile *earlier, const struct profile *later)
{
    struct profile draft = *later;
    draft.strings = (struct string_table){0};
    VEC_EACH (text, later->strings.texts)
        string_table_add(&draft.strings, *text ? *text : "");
    draft.columns = (__typeof__(draft.columns)){0};
    draft.histograms = (__typeof__(draft.histograms)){0};
    draft.processes = (__typeof__(draft.processes)){0};
    draft.notes = (struct notes){0};
    VEC_EACH (column, later->columns) {
        const char *name = profile_text(later, column->name);
        if (text_starts_with(name, MOMENT_PREFIX) || metric_named(name)->family == FAMILY_PAGES)
            continue; /* they are of moments of their own */
        int64_t *values = profile_add_column(&draft, name, column->unit);
        for (size_t row = 0; row < later->rows.count; row++)
            if (column->values[row])
                values[row] = column->values[row];
    }
    VEC_EACH (process, later->processes)
        VEC_PUSH(draft.processes, *process);

    draft.start_unix_ns += earlier->duration_ns;
    draft.duration_ns = gain(earlier->duration_ns, later->duration_ns);
    draft.cpu_ns = gain(cpu_so_far(earlier), cpu_so_far(later));
    draft.lost_events = gain(earlier->lost_events, later->lost_events);
    draft.lost_samples = gain(earlier->lost_samples, later->lost_samples);
    draft.heap_samples = gain(earlier->heap_samples, later->heap_samples);
    draft.spacetime_margin = gain(earlier->spacetime_margin, later->spacetime_margin);
    return draft;
}

static void free_draft(struct profile *draft)
{
    profile_free(&(struct profile){.strings = draft->strings,
                                   .columns = draft->columns,
                                   .histograms = draft->histograms,
                                   .processes = draft->processes,
                                   .notes = draft->notes});
}

/* Each snapshot scales its faults to the kernel's count, and spacetime to the clock's latest rate.
 * So even a process that had ended may seem to have gained some. */
static void forget_ended(struct profile *draft, const struct profile_column *column,
                         uint64_t start_ns)
{
    for (size_t row = 0; row < draft->rows.count; row++)
        if (column->values[row] &&
            draft->processes.items[row_process(draft, row)].end_ns < start_ns)
            column->values[row] = 0;
}

static void scale_to(struct profile *draft, const struct profile_column *column, uint64_t total)
{
    int64_t sum = column_total(draft, column), before = 0, given = 0;
    for (size_t row = 0; sum && row < draft->rows.count; row++) {
        before += column->values[row];
        column->values[row] = (int64_t)((__int128_t)before * total / sum) - given;
        given += column->values[row];
    }
}

static void subtract_sum(struct profile *draft, const struct subtraction *subtraction,
                         const struct profile_column *column, const struct profile_column *before)
{
    const struct metric_info *metric = column_metric(profile_text(draft, column->name));
    uint64_t total = gain((uint64_t)column_total(subtraction->earlier, before),
                          (uint64_t)column_total(draft, column));
    subtract_totals(subtraction, column->values, before->values);
    if (metric->is_rescaled)
        forget_ended(draft, column, subtraction->earlier->duration_ns);
    if (metric->id == METRIC_ID_FAULTS)
        scale_to(draft, column, total);
}

static void subtract_columns(struct profile *draft, const struct subtraction *subtraction,
                             enum interval_live live)
{
    VEC_EACH (column, draft->columns) {
        const char *name = profile_text(draft, column->name);
        const struct profile_column *before = profile_find_column(subtraction->earlier, name);
        enum metric_taken taken = column_taken(name);
        if (before && taken == TAKEN_AS_SUM) {
            subtract_sum(draft, subtraction, column, before);
        } else if (before && taken == TAKEN_AT_END) {
            /* A finished profile counts as live all that was leaked, in earlier intervals too. */
            const struct profile_column *leaks = leaked_column_for(subtraction->earlier, name);
            if (leaks && draft->ending != PROFILE_ENDING_RUNNING)
                subtract_totals(subtraction, column->values, leaks->values);
            if (live == LIVE_CHANGE)
                subtract_levels(subtraction, column->values, before->values);
        }
    }
}

/* By row; none where no bytes are live, since ended processes' blocks were never freed. */
static int64_t *count_live_blocks(const struct profile *snapshot, const int64_t *live)
{
    int64_t *blocks = heap_final_blocks(snapshot);
    for (size_t row = 0; blocks && row < snapshot->rows.count; row++)
        blocks[row] = !live[row] ? 0 : blocks[row] < 1 ? 1 : blocks[row];
    return blocks;
}

static void add_live_blocks(struct profile *draft, const struct subtraction *subtraction,
                            enum interval_live live)
{
    const struct profile *earlier = subtraction->earlier, *later = subtraction->later;
    const struct profile_column *bytes =
        profile_find_column(live == LIVE_CHANGE ? later : draft, METRIC_LIVE);
    int64_t *blocks = bytes ? count_live_blocks(later, bytes->values) : NULL;
    if (!blocks)
        return;
    VEC_PUSH(draft->columns,
             (struct profile_column){string_table_add(&draft->strings, INTERVAL_LIVE_BLOCKS),
                                     PROFILE_UNIT_COUNT, .values = blocks});
    bytes = live == LIVE_CHANGE ? profile_find_column(earlier, METRIC_LIVE) : NULL;
    int64_t *before = bytes ? count_live_blocks(earlier, bytes->values) : NULL;
    if (before)
        subtract_levels(subtraction, blocks, before);
    free(before);
}

/* The cells come in order of bin. */
static void subtract_histogram(struct profile *draft, const struct subtraction *subtraction,
                               size_t index)
{
    const struct profile_histogram *whole = &subtraction->later->histograms.items[index];
    struct profile_histogram part = {.name = whole->name};
    VEC_EACH (limit, whole->limits)
        VEC_PUSH(part.limits, *limit);
    for (uint32_t bin = 0; bin <= whole->limits.count; bin++) {
        int64_t *counts = histogram_bin_by_row(subtraction->later, index, bin);
        int64_t *before = histogram_bin_by_row(subtraction->earlier, index, bin);
        subtract_totals(subtraction, counts, before);
        for (uint32_t row = 0; row < draft->rows.count; row++)
            if (counts[row])
                VEC_PUSH(part.cells,
                         (struct profile_histogram_cell){row, bin, (uint64_t)counts[row]});
        free(before);
        free(counts);
    }
    VEC_PUSH(draft->histograms, part);
}

/* A row of folded processes counts those that ended in the interval. */
static uint64_t count_within(const struct profile *earlier, const struct profile *later,
                             size_t index)
{
    const struct profile_process *now = &later->processes.items[index];
    for (size_t i = 0; now->count > 1 && i < earlier->processes.count; i++) {
        const struct profile_process *then = &earlier->processes.items[i];
        if (then->pid == now->pid && then->ending == now->ending && then->count > 1 &&
            strcmp(profile_text(earlier, then->name), profile_text(later, now->name)) == 0)
            return now->count > then->count ? now->count - then->count : 1;
    }
    return now->count;
}

static void shift_processes(struct profile *draft, const struct profile *earlier,
                            const struct profile *later)
{
    uint64_t start_ns = earlier->duration_ns;
    for (size_t i = 0; i < draft->processes.count; i++) {
        struct profile_process *process = &draft->processes.items[i];
        process->count = count_within(earlier, later, i);
        if (process->breakdown.time_ns < start_ns)
            process->breakdown = (struct profile_breakdown){0};
        process->breakdown.time_ns = gain(start_ns, process->breakdown.time_ns);
        process->start_ns = gain(start_ns, process->start_ns);
        process->end_ns = gain(start_ns, process->end_ns);
        process->peak_ns = gain(start_ns, process->peak_ns);
    }
    draft->peak_ns = gain(start_ns, draft->peak_ns);
}

static struct profile subtract(struct interval_sources sources, enum interval_live live)
{
    static const struct profile nothing_yet;
    const struct profile *earlier = sources.earlier ? sources.earlier : &nothing_yet,
                         *later = sources.later;
    struct profile draft = begin_draft(earlier, later);
    struct subtraction subtraction = subtraction_begin(earlier, later);
    subtract_columns(&draft, &subtraction, live);
    add_live_blocks(&draft, &subtraction, live);
    for (size_t i = 0; i < later->histograms.count; i++)
        subtract_histogram(&draft, &subtraction, i);
    subtraction_free(&subtraction);

    if (sources.peaks)
        carry_peaks(&draft, sources.peaks, false);
    if (sources.missed)
        carry_peaks(&draft, sources.missed, true);
    if (sources.growth)
        carry_growth(&draft, sources.growth);
    else if (live == LIVE_AT_END)
        growth_keep(&draft, later);
    interval_add_note(&draft, earlier->duration_ns, later->duration_ns);
    notes_add_all(&draft.notes, &later->notes);
    shift_processes(&draft, earlier, later);

    struct profile interval = extract_used(&draft, earlier->duration_ns);
    interval.interval_of = later->start_unix_ns;
    interval.has_own_peaks = live == LIVE_AT_END;
    free_draft(&draft);
    return interval;
}

struct profile interval_between(struct interval_sources sources)
{
    return subtract(sources, LIVE_AT_END);
}

struct profile interval_change(const struct profile *earlier, const struct profile *later)
{
    return subtract((struct interval_sources){earlier, .later = later}, LIVE_CHANGE);
}

void interval_forget_history(struct profile *snapshot)
{
    VEC_EACH (column, snapshot->columns) {
        free(column->changes);
        *column = (struct profile_column){column->name, column->unit, .values = column->values};
    }
    VEC_FREE(snapshot->changes);
    VEC_FREE(snapshot->sightings);
}

void interval_add_note(struct profile *profile, uint64_t from_ns, uint64_t to_ns)
{
    notes_add(&profile->notes, NOTE_INTERVAL,
              "This is a part of a longer recording, from %.1f s to %.1f s. Max RSS, growth and "
              "any other notes look back to its start.",
              (double)from_ns / 1e9, (double)to_ns / 1e9);
}
