#include "transform/merge.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/numbering.h"
#include "base/text.h"
#include "query/select/interval.h"
#include "query/select/query.h"
#include "transform/merge_code.h"
#include "transform/merge_holders.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_NOTES = 12 };

/* Beside each column of the result. */
struct column_state {
    size_t inputs; /* that had it */
    int64_t total;
    struct map highest; /* if per-process: by process, the total of its highest image */
};

/* Beside each histogram. */
struct histogram_state {
    struct map counts; /* by row and bin */
    size_t inputs;
};

struct merger {
    struct profile sum;
    struct code_index code;
    struct map kinds, processes, threads, waiting_threads, rows, runs, accounts;
    VEC(struct column_state) columns;
    VEC(struct histogram_state) histograms;
    struct merged_scans scans;
    size_t inputs;
    bool is_one_run;
    bool repeats_run, had_timeline, mixes_sampling, cut_notes;
    uint32_t cut_gaps;
};

struct merger *merger_new(enum merge_kind kind)
{
    struct merger *merger = xcalloc(1, sizeof *merger);
    merger->is_one_run = kind == MERGE_INTERVALS;
    profile_init(&merger->sum);
    return merger;
}

static bool check_columns(const struct merger *merger, const struct profile *profile,
                          struct error *error)
{
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name);
        const struct profile_column *known = profile_find_column(&merger->sum, name);
        if (!known)
            continue;
        if (known->unit != column->unit)
            return FAIL(error, "its '%s' has another unit than in the profiles before it", name);
        int64_t room = INT64_MAX - merger->columns.items[known - merger->sum.columns.items].total;
        if (column_total(profile, column) > room)
            return FAIL(error, "the sum of '%s' would not fit in 63 bits", name);
    }
    return true;
}

/* Of notes that are alike the sum keeps the first, with the gaps of all. */
static void keep_note(struct merger *merger, const struct note *note, size_t most)
{
    struct note *like = notes_find_like(&merger->sum.notes, note);
    if (like) {
        like->gaps |= note->gaps;
    } else if (merger->sum.notes.count < most) {
        notes_add_copy(&merger->sum.notes, note, "");
    } else {
        merger->cut_notes = true;
        merger->cut_gaps |= note->gaps;
    }
}

/* A number in a note is true of one input only, so the note then says that. */
static void inherit_note(struct merger *merger, struct note note)
{
    bool is_of_one = !note.is_from_merge && strpbrk(note.text, "0123456789");
    note.text = xasprintf("%s%s", is_of_one ? "In one of the merged profiles: " : "", note.text);
    note.is_from_merge |= is_of_one;
    keep_note(merger, &note, MAX_NOTES);
    free(note.text);
}

static void add_note(struct merger *merger, uint32_t gaps, char *text)
{
    keep_note(merger, &(struct note){NOTE_MERGE, gaps, true, "", text}, SIZE_MAX);
}

/* How bad an ending is for the figures. A sum gets the worst ending of its inputs. */
static int severity(enum profile_ending ending, uint32_t status)
{
    switch (ending) {
    case PROFILE_ENDING_RUNNING:
        return 4;
    case PROFILE_ENDING_SIGNAL:
        return 3;
    case PROFILE_ENDING_EXIT:
        return status ? 2 : 0;
    default:
        return 1;
    }
}

static void add_run(struct merger *merger, const struct profile *profile)
{
    struct profile *sum = &merger->sum;
    if (!merger->inputs)
        VEC_EACH (word, profile->command)
            VEC_PUSH(sum->command, copy_text(sum, profile, *word));
    size_t shared = 0;
    while (shared < MIN(sum->command.count, profile->command.count) &&
           sum->command.items[shared] == copy_text(sum, profile, profile->command.items[shared]))
        shared++;
    if (shared < MAX(sum->command.count, profile->command.count)) {
        sum->command.count = shared;
        VEC_PUSH(sum->command, string_table_add(&sum->strings, shared ? "..." : "[several]"));
    }

    if (!merger->inputs ||
        severity(profile->ending, profile->status) > severity(sum->ending, sum->status)) {
        sum->ending = profile->ending;
        sum->status = profile->status;
    }
    sum->duration_ns += profile->duration_ns;
    sum->cpu_ns += profile->cpu_ns;
    sum->has_own_peaks = profile->has_own_peaks && (sum->has_own_peaks || !merger->inputs);
    sum->imported |= profile->imported;
    sum->peak_margin_bytes += profile->peak_margin_bytes;
    sum->race_margin_bytes += profile->race_margin_bytes;
    sum->spacetime_margin += profile->spacetime_margin;
    sum->lost_events += profile->lost_events;
    sum->sample_bytes =
        MAX(sum->sample_bytes, profile->sample_bytes); /* errs towards wide ranges */
    sum->heap_samples += profile->heap_samples;
    sum->lost_samples += profile->lost_samples;
    if (!sum->cpu_source) {
        sum->cpu_source = profile->cpu_source;
        sum->cpu_hz = profile->cpu_hz;
    } else if (profile->cpu_source) {
        merger->mixes_sampling |=
            sum->cpu_source != profile->cpu_source || sum->cpu_hz != profile->cpu_hz;
    }
    merger->had_timeline |= profile->points.count != 0;
    if (profile->start_unix_ns) {
        size_t runs = merger->runs.count;
        merger->repeats_run |= number_key(&merger->runs, profile->start_unix_ns) < runs;
    }
    VEC_EACH (note, profile->notes)
        inherit_note(merger, *note);
}

static void fold_process(struct profile_process *sum, const struct profile_process *process,
                         bool is_one_run)
{
    bool takes_ending = is_one_run ? process->end_ns >= sum->end_ns
                                   : severity(process->ending, process->status) >
                                         severity(sum->ending, sum->status);
    sum->count += process->count;
    sum->allocator = sum->allocator ? sum->allocator : process->allocator;
    if (sum->command != process->command)
        sum->command = sum->name;
    if (sum->title != process->title)
        sum->title = !is_one_run ? 0 : takes_ending ? process->title : sum->title;
    sum->start_ns = MIN(sum->start_ns, process->start_ns);
    sum->end_ns = MAX(sum->end_ns, process->end_ns);
    sum->max_rss_bytes = MAX(sum->max_rss_bytes, process->max_rss_bytes);
    if (!is_one_run)
        sum->rss_share_bytes = MIN(sum->rss_share_bytes + process->rss_share_bytes, INT64_MAX);
    else if (takes_ending)
        sum->rss_share_bytes = process->rss_share_bytes;
    if (process->breakdown.rss > sum->breakdown.rss) {
        sum->breakdown = process->breakdown;
        sum->cross_check = process->cross_check;
    }
    if (process->attachment.first_rss_bytes > sum->attachment.first_rss_bytes)
        sum->attachment = process->attachment;
    if (process->unseen_bytes > sum->unseen_bytes) {
        sum->unseen_bytes = process->unseen_bytes;
        sum->unseen_allocator = process->unseen_allocator;
    }
    if (takes_ending) {
        sum->ending = process->ending;
        sum->status = process->status;
    }
}

/* Returns, by image of the profile, its index in the sum. */
static uint32_t *add_processes(struct merger *merger, const struct profile *profile)
{
    struct profile *sum = &merger->sum;
    uint32_t *numbers = xcalloc(profile->processes.count, sizeof *numbers);
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct profile_process process = profile->processes.items[i];
        copy_process_texts(sum, profile, &process);
        process.parent = process.parent == PROFILE_NONE ? PROFILE_NONE : numbers[process.parent];
        process.peak_stack = 0;
        uint32_t kind = number_pair(&merger->kinds, process.name,
                                    merger->is_one_run ? process.pid : process.allocator);
        numbers[i] = number_pair(&merger->processes, kind, process.ending == PROFILE_ENDING_EXEC);
        if (numbers[i] == sum->processes.count)
            VEC_PUSH(sum->processes, process);
        else
            fold_process(&sum->processes.items[numbers[i]], &process, merger->is_one_run);
    }
    return numbers;
}

/* Of those of one moment whose processes are folded, the largest remains. */
static void add_accounts(struct merger *merger, const struct profile *profile,
                         const uint32_t *processes)
{
    struct profile *sum = &merger->sum;
    VEC_EACH (item, profile->accounts) {
        struct profile_account account = *item;
        account.process = processes[account.process];
        uint32_t index = number_pair(&merger->accounts, account.process, account.moment);
        if (index == sum->accounts.count)
            VEC_PUSH(sum->accounts, account);
        else if (account.breakdown.rss > sum->accounts.items[index].breakdown.rss)
            sum->accounts.items[index] = account;
    }
}

static int compare_accounts(const void *left, const void *right)
{
    const struct profile_account *a = left, *b = right;
    return map_pair(a->process, a->moment) < map_pair(b->process, b->moment) ? -1 : 1;
}

/* Returns, by row of the profile, its index in the sum. */
static uint32_t *add_rows(struct merger *merger, const struct profile *profile,
                          const uint32_t *processes, const uint32_t *stacks)
{
    struct profile *sum = &merger->sum;
    uint32_t *threads = xcalloc(profile->threads.count, sizeof *threads);
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct profile_thread thread = profile->threads.items[i];
        thread.process = processes[thread.process];
        thread.name = copy_text(sum, profile, thread.name);
        threads[i] = number_pair(&merger->threads, thread.process,
                                 merger->is_one_run ? thread.tid : thread.name);
        if (threads[i] == sum->threads.count)
            VEC_PUSH(sum->threads, thread);
        else if (!merger->is_one_run)
            sum->threads.items[threads[i]].count += thread.count;
    }

    uint32_t *rows = xcalloc(profile->rows.count, sizeof *rows);
    size_t before = sum->rows.count;
    uint32_t first_deadlock = 0;
    for (size_t i = 0; !merger->is_one_run && i < sum->waits.count; i++)
        first_deadlock = MAX(first_deadlock, sum->waits.items[i].deadlock);
    for (size_t i = 0; i < profile->rows.count; i++) {
        struct profile_row row = {threads[profile->rows.items[i].thread],
                                  stacks[profile->rows.items[i].stack],
                                  merge_wait(sum, &merger->code, profile,
                                             profile->rows.items[i].wait, stacks, first_deadlock)};
        uint32_t owner =
            row.wait ? ~number_pair(&merger->waiting_threads, row.thread, row.wait) : row.thread;
        rows[i] = number_pair(&merger->rows, owner, row.stack);
        if (rows[i] == sum->rows.count)
            VEC_PUSH(sum->rows, row);
    }
    for (size_t i = 0; sum->rows.count > before && i < sum->columns.count; i++) {
        int64_t **values = &sum->columns.items[i].values;
        *values = xreallocarray(*values, sum->rows.count, sizeof **values);
        memset(*values + before, 0, (sum->rows.count - before) * sizeof **values);
    }
    free(threads);
    return rows;
}

/* Where a profile's processes and rows are in the sum. */
struct input {
    const struct profile *profile;
    uint32_t *processes, *rows;
    bool is_latest; /* of one run */
};

/* A folded process has the values of its highest image, as in a recording. */
static void add_per_process(struct merger *merger, const struct input *input, const int64_t *values,
                            size_t column)
{
    const struct profile *profile = input->profile, *sum = &merger->sum;
    struct map *highest = &merger->columns.items[column].highest;
    int64_t *totals = rows_sum_by_process(profile, values);
    size_t *winners = xcalloc(sum->processes.count, sizeof *winners); /* the image, plus 1 */
    for (size_t i = 0; i < profile->processes.count; i++) {
        if ((uint64_t)totals[i] > map_get(highest, input->processes[i])) {
            map_put(highest, input->processes[i], (uint64_t)totals[i]);
            winners[input->processes[i]] = i + 1;
        }
    }
    int64_t *sums = sum->columns.items[column].values;
    for (size_t row = 0; row < sum->rows.count; row++)
        if (winners[row_process(sum, row)])
            sums[row] = 0;
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t image = row_process(profile, row);
        if (winners[input->processes[image]] == image + 1)
            sums[input->rows[row]] += values[row];
    }
    free(winners);
    free(totals);
}

/* Within one run, a column that is taken at an instant comes from one part alone. Returns whether
 * this one's values go in. */
static bool make_room(struct merger *merger, const struct input *input,
                      const struct profile_column *column, size_t index)
{
    const char *name = profile_text(input->profile, column->name);
    struct column_state *state = &merger->columns.items[index];
    enum metric_taken taken = column_taken(name);
    if (!merger->is_one_run || taken == TAKEN_AS_SUM || column_is_per_process(name))
        return true;
    if (taken == TAKEN_AT_END ? !input->is_latest
                              : column_total(input->profile, column) <= state->total)
        return false;
    if (metric_named(name)->id == METRIC_ID_PEAK)
        merger->sum.peak_ns = input->profile->peak_ns;
    state->total = 0;
    memset(merger->sum.columns.items[index].values, 0, merger->sum.rows.count * sizeof(int64_t));
    return true;
}

static void add_column(struct merger *merger, const struct input *input,
                       const struct profile_column *column)
{
    struct profile *sum = &merger->sum;
    const char *name = profile_text(input->profile, column->name);
    if (!profile_find_column(sum, name)) {
        profile_add_column(sum, name, column->unit);
        VEC_PUSH(merger->columns, (struct column_state){0});
    }
    size_t index = (size_t)(profile_find_column(sum, name) - sum->columns.items);
    struct column_state *state = &merger->columns.items[index];
    state->inputs++;
    if (!make_room(merger, input, column, index))
        return;
    state->total += column_total(input->profile, column);
    if (column_is_per_process(name))
        add_per_process(merger, input, column->values, index);
    else
        for (size_t row = 0; row < input->profile->rows.count; row++)
            sum->columns.items[index].values[input->rows[row]] += column->values[row];
}

/* A histogram is left out if its bins differ from those of the first with its name. */
static void add_histogram(struct merger *merger, const struct input *input,
                          const struct profile_histogram *histogram)
{
    struct profile *sum = &merger->sum;
    struct profile_histogram fresh = {.name = copy_text(sum, input->profile, histogram->name)};
    size_t index = 0;
    while (index < sum->histograms.count && sum->histograms.items[index].name != fresh.name)
        index++;
    if (index == sum->histograms.count) {
        VEC_EACH (limit, histogram->limits)
            VEC_PUSH(fresh.limits, *limit);
        VEC_PUSH(sum->histograms, fresh);
        VEC_PUSH(merger->histograms, (struct histogram_state){0});
    }
    const struct profile_histogram *known = &sum->histograms.items[index];
    if (known->limits.count != histogram->limits.count)
        return;
    for (size_t i = 0; i < known->limits.count; i++)
        if (known->limits.items[i] != histogram->limits.items[i])
            return;
    struct histogram_state *state = &merger->histograms.items[index];
    state->inputs++;
    VEC_EACH (cell, histogram->cells) {
        uint64_t key = map_pair(input->rows[cell->row], cell->bin);
        if (cell->count)
            map_put(&state->counts, key, map_get(&state->counts, key) + cell->count);
    }
}

bool merger_add(struct merger *merger, const struct profile *profile, struct error *error)
{
    return merger_add_part(merger, profile, false, error);
}

bool merger_add_part(struct merger *merger, const struct profile *profile, bool is_latest,
                     struct error *error)
{
    if (!check_columns(merger, profile, error) ||
        !merged_scans_reserve(&merger->scans, profile, error))
        return false;
    add_run(merger, profile);
    struct input input = {profile, add_processes(merger, profile), NULL, is_latest};
    uint32_t *stacks = merge_code(&merger->sum, &merger->code, profile, NULL);
    input.rows = add_rows(merger, profile, input.processes, stacks);
    add_accounts(merger, profile, input.processes);
    struct renumbering numbers = {input.processes, stacks};
    if (merger->is_one_run)
        merged_scans_add_part(&merger->scans, profile, numbers, is_latest);
    else
        merged_scans_add_run(&merger->scans, profile, numbers);
    free(stacks);
    VEC_EACH (column, profile->columns)
        add_column(merger, &input, column);
    VEC_EACH (histogram, profile->histograms)
        add_histogram(merger, &input, histogram);
    free(input.rows);
    free(input.processes);
    merger->inputs++;
    return true;
}

static void finish_histogram(struct profile_histogram *histogram, struct map *counts)
{
    VEC_RESERVE(histogram->cells, counts->count);
    MAP_EACH (entry, *counts)
        VEC_PUSH(histogram->cells,
                 (struct profile_histogram_cell){(uint32_t)(entry->key >> 32), (uint32_t)entry->key,
                                                 entry->value});
    histogram_sort_cells(histogram);
    map_free(counts);
}

static void note_partial_metrics(struct merger *merger)
{
    const struct profile *sum = &merger->sum;
    struct listing partial = {0};
    uint32_t gaps = GAP_NONE;
    for (size_t i = 0; i < sum->columns.count; i++) {
        const char *name = profile_text(sum, sum->columns.items[i].name);
        /* What scans have left out shows in the figures themselves. */
        if (merger->columns.items[i].inputs < merger->inputs &&
            metric_named(name)->family != FAMILY_SCAN && !column_is_per_process(name) &&
            !text_starts_with(name, MOMENT_PREFIX) && !text_starts_with(name, VARIANCE_PREFIX) &&
            strcmp(name, INTERVAL_LIVE_BLOCKS) != 0) {
            listing_add(&partial, name);
            gaps |= column_metric(name)->is_optional ? GAP_OTHER_METRICS : column_gap(name);
        }
    }
    for (size_t i = 0; i < sum->histograms.count; i++)
        if (merger->histograms.items[i].inputs < merger->inputs)
            listing_add(&partial, profile_text(sum, sum->histograms.items[i].name));
    if (merger->scans.inputs && merger->scans.inputs < merger->inputs)
        listing_add(&partial, "holders");
    if (!partial.length)
        return;
    char *text =
        xasprintf("These cover only some of the merged profiles: %s.", listing_finish(&partial));
    add_note(merger, gaps, text);
    free(text);
}

static void add_own_notes(struct merger *merger)
{
    if (merger->inputs > 1 && profile_find_column(&merger->sum, METRIC_PEAK))
        add_note(merger, GAP_NONE,
                 "This is a sum of profiles: 'peak' and 'mapped' add up peaks that came "
                 "at different times. --process NAME gives the highest single one.");
    if (merger->had_timeline)
        add_note(merger, GAP_NONE, "A merged profile has no timeline, and its duration is a sum.");
    if (merger->repeats_run)
        add_note(merger, GAP_NONE,
                 "Some of the merged profiles are of one run, so what they share counts "
                 "more than once. 'cairn diff' compares snapshots.");
    if (merger->mixes_sampling)
        add_note(merger, GAP_NONE,
                 "The merged profiles were sampled in different ways. Their CPU times "
                 "add up, but their samples do not weigh the same.");
    if (merger->cut_notes)
        add_note(merger, merger->cut_gaps,
                 "The merged profiles have more warnings than are kept here.");
    note_partial_metrics(merger);
}

void merger_finish(struct merger *merger, struct profile *result)
{
    if (!merger->is_one_run)
        add_own_notes(merger);
    for (size_t i = 0; i < merger->histograms.count; i++)
        finish_histogram(&merger->sum.histograms.items[i], &merger->histograms.items[i].counts);
    merged_scans_finish(&merger->scans, &merger->sum);
    VEC_SORT(merger->sum.accounts, compare_accounts);
    *result = merger->sum;
    VEC_EACH (column, merger->columns)
        map_free(&column->highest);
    VEC_FREE(merger->columns);
    VEC_FREE(merger->histograms);
    code_index_free(&merger->code);
    struct map *maps[] = {&merger->kinds,          &merger->processes, &merger->threads,
                          &merger->rows,           &merger->runs,      &merger->accounts,
                          &merger->waiting_threads};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    free(merger);
}
