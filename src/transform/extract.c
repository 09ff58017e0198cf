#include "transform/merge_code.h"

#include "base/memory.h"
#include "transform/merge_holders.h"

/* By entry of the source's tables: at first whether it is used, and then its new index. */
struct uses {
    uint32_t *rows, *threads, *processes, *stacks;
};

static struct uses find_uses(const struct profile *source, uint64_t scans_from_ns)
{
    struct uses uses = {xcalloc(source->rows.count, sizeof(uint32_t)),
                        xcalloc(source->threads.count, sizeof(uint32_t)),
                        xcalloc(source->processes.count, sizeof(uint32_t)),
                        xcalloc(source->stacks.count, sizeof(uint32_t))};
    VEC_EACH (column, source->columns)
        for (size_t row = 0; row < source->rows.count; row++)
            uses.rows[row] |= column->values[row] != 0;
    VEC_EACH (histogram, source->histograms)
        VEC_EACH (cell, histogram->cells)
            uses.rows[cell->row] = true;
    for (size_t i = 0; i < source->rows.count; i++) {
        struct profile_row row = source->rows.items[i];
        if (uses.rows[i])
            uses.stacks[row.stack] = uses.threads[row.thread] =
                uses.processes[source->threads.items[row.thread].process] = true;
        if (uses.rows[i] && row.wait)
            uses.stacks[source->waits.items[row.wait - 1].waiter_stack] = true;
    }
    VEC_EACH (scan, source->scans)
        uses.processes[scan->process] |= scan->time_ns >= scans_from_ns;
    VEC_EACH (holding, source->holdings) {
        uint32_t scan = source->holders.items[holding->holder].scan;
        uses.stacks[holding->stack] |= source->scans.items[scan].time_ns >= scans_from_ns;
    }
    if (source->peak_stack)
        uses.stacks[source->peak_stack] = uses.processes[source->peak_process] = true;
    for (size_t i = 0; i < source->processes.count; i++)
        if ((uses.processes[i] |= source->processes.items[i].end_ns != 0))
            uses.stacks[source->processes.items[i].peak_stack] = true;
    for (size_t i = source->stacks.count; --i;)
        uses.stacks[source->stacks.items[i].parent] |= uses.stacks[i];
    return uses;
}

/* References to a process that is left out go to its nearest ancestor that is kept. */
static void copy_tasks(struct profile *target, const struct profile *source, struct uses *uses)
{
    for (size_t i = 0; i < source->processes.count; i++) {
        struct profile_process process = source->processes.items[i];
        if (process.parent != PROFILE_NONE)
            process.parent = uses->processes[process.parent];
        if (!uses->processes[i]) {
            uses->processes[i] = process.parent;
            continue;
        }
        copy_process_texts(target, source, &process);
        process.peak_stack = uses->stacks[process.peak_stack];
        uses->processes[i] = (uint32_t)VEC_PUSH(target->processes, process);
    }
    for (size_t i = 0; i < source->threads.count; i++) {
        struct profile_thread thread = source->threads.items[i];
        if (!uses->threads[i])
            continue;
        thread.process = uses->processes[thread.process];
        thread.name = copy_text(target, source, thread.name);
        uses->threads[i] = (uint32_t)VEC_PUSH(target->threads, thread);
    }
}

static int compare_cells(const void *left, const void *right)
{
    const struct profile_histogram_cell *a = left, *b = right;
    return map_pair(a->row, a->bin) < map_pair(b->row, b->bin) ? -1 : 1;
}

void histogram_sort_cells(struct profile_histogram *histogram)
{
    if (histogram->cells.count)
        qsort(histogram->cells.items, histogram->cells.count, sizeof *histogram->cells.items,
              compare_cells);
}

static void copy_costs(struct profile *target, const struct profile *source, struct uses *uses)
{
    struct code_index index = {0};
    for (size_t i = 0; i < source->rows.count; i++) {
        if (!uses->rows[i])
            continue;
        struct profile_row row = source->rows.items[i];
        row = (struct profile_row){uses->threads[row.thread], uses->stacks[row.stack],
                                   merge_wait(target, &index, source, row.wait, uses->stacks, 0)};
        uses->rows[i] = (uint32_t)VEC_PUSH(target->rows, row);
    }
    code_index_free(&index);
    VEC_EACH (column, source->columns) {
        int64_t *values =
            profile_add_column(target, profile_text(source, column->name), column->unit);
        for (size_t row = 0; row < source->rows.count; row++)
            if (column->values[row])
                values[uses->rows[row]] = column->values[row];
    }
    VEC_EACH (histogram, source->histograms) {
        struct profile_histogram copy = {.name = copy_text(target, source, histogram->name)};
        VEC_EACH (limit, histogram->limits)
            VEC_PUSH(copy.limits, *limit);
        VEC_EACH (cell, histogram->cells)
            VEC_PUSH(copy.cells, (struct profile_histogram_cell){uses->rows[cell->row], cell->bin,
                                                                 cell->count});
        histogram_sort_cells(&copy);
        VEC_PUSH(target->histograms, copy);
    }
}

struct profile extract_used(const struct profile *source, uint64_t scans_from_ns)
{
    struct profile target;
    profile_init(&target);
#define COPY_NUMBER(name) target.name = source->name;
    PROFILE_EACH_NUMBER(COPY_NUMBER)
    VEC_EACH (word, source->command)
        VEC_PUSH(target.command, copy_text(&target, source, *word));
    notes_add_all(&target.notes, &source->notes);

    struct uses uses = find_uses(source, scans_from_ns);
    struct code_index index = {0};
    uint32_t *wanted_stacks = uses.stacks;
    uses.stacks = merge_code(&target, &index, source, wanted_stacks);
    free(wanted_stacks);
    code_index_free(&index);
    copy_tasks(&target, source, &uses);
    copy_costs(&target, source, &uses);
    copy_scans(&target, source, (struct renumbering){uses.processes, uses.stacks}, scans_from_ns);
    target.peak_stack = uses.stacks[source->peak_stack];
    target.peak_process = target.peak_stack ? uses.processes[source->peak_process] : 0;
    free(uses.rows);
    free(uses.threads);
    free(uses.processes);
    free(uses.stacks);
    return target;
}
