#include "transform/carried.h"

#include "base/memory.h"
#include "query/select/interval.h"
#include "query/select/query.h"
#include "transform/subtraction.h"

struct carrier {
    struct profile *later;
    const struct profile *earlier;
    uint32_t *matches; /* by earlier row */
};

static struct carrier carrier_begin(struct profile *later, const struct profile *earlier)
{
    struct subtraction subtraction = subtraction_begin(earlier, later);
    struct carrier carrier = {later, earlier, subtraction_match_rows(&subtraction)};
    subtraction_free(&subtraction);
    return carrier;
}

/* A column of peaks is taken at one instant for each group of rows: an image, or the whole tree. */
static size_t group_of(const struct profile *profile, bool per_process, size_t row)
{
    return per_process ? row_process(profile, row) : 0;
}

static int64_t *sum_groups(const struct profile *profile, const int64_t *values, bool per_process)
{
    int64_t *sums = xcalloc(profile->processes.count + 1, sizeof *sums);
    for (size_t row = 0; row < profile->rows.count; row++)
        sums[group_of(profile, per_process, row)] += values[row];
    return sums;
}

/* By later group, the earlier one whose peak it takes, plus 1. Folding may have joined several. */
static size_t *choose_groups(const struct carrier *carrier, const int64_t *own,
                             const int64_t *carried, bool per_process)
{
    size_t *chosen = xcalloc(carrier->later->processes.count + 1, sizeof *chosen);
    int64_t *highest = sum_groups(carrier->later, own, per_process);
    int64_t *sums = sum_groups(carrier->earlier, carried, per_process);
    for (size_t row = 0; row < carrier->earlier->rows.count; row++) {
        if (!carried[row] || carrier->matches[row] == PROFILE_NONE)
            continue;
        size_t from = group_of(carrier->earlier, per_process, row);
        size_t to = group_of(carrier->later, per_process, carrier->matches[row]);
        if (sums[from] > highest[to]) {
            highest[to] = sums[from];
            chosen[to] = from + 1;
        }
    }
    free(sums);
    free(highest);
    return chosen;
}

static void carry_instants(const struct carrier *carrier, const size_t *chosen, bool per_process)
{
    struct profile *later = carrier->later;
    const struct profile *earlier = carrier->earlier;
    for (size_t i = 0; per_process && i < later->processes.count; i++) {
        if (chosen[i]) {
            later->processes.items[i].peak_ns = earlier->processes.items[chosen[i] - 1].peak_ns;
            later->processes.items[i].peak_stack =
                earlier->processes.items[chosen[i] - 1].peak_stack;
        }
    }
    if (per_process || !chosen[0])
        return;
    later->peak_ns = earlier->peak_ns;
    later->peak_stack = 0;
    for (size_t row = 0; earlier->peak_stack && row < earlier->rows.count; row++) {
        if (earlier->rows.items[row].stack == earlier->peak_stack &&
            row_process(earlier, row) == earlier->peak_process &&
            carrier->matches[row] != PROFILE_NONE) {
            later->peak_stack = earlier->peak_stack;
            later->peak_process = row_process(later, carrier->matches[row]);
        }
    }
}

static void carry_column(const struct carrier *carrier, const char *name, int64_t *own,
                         const int64_t *carried)
{
    bool per_process = column_is_per_process(name);
    size_t *chosen = choose_groups(carrier, own, carried, per_process);
    for (size_t row = 0; row < carrier->later->rows.count; row++)
        if (chosen[group_of(carrier->later, per_process, row)])
            own[row] = 0;
    for (size_t row = 0; row < carrier->earlier->rows.count; row++) {
        uint32_t match = carrier->matches[row];
        if (match != PROFILE_NONE && chosen[group_of(carrier->later, per_process, match)] ==
                                         group_of(carrier->earlier, per_process, row) + 1)
            own[match] += carried[row];
    }
    if (strcmp(name + (per_process ? strlen(PER_PROCESS_PREFIX) : 0), METRIC_PEAK) == 0)
        carry_instants(carrier, chosen, per_process);
    free(chosen);
}

void carry_peaks(struct profile *later, const struct profile *earlier, bool only_higher)
{
    struct carrier carrier = carrier_begin(later, earlier);
    VEC_EACH (column, later->columns) {
        const char *name = profile_text(later, column->name);
        const struct profile_column *carried = profile_find_column(earlier, name);
        if (!carried || column_taken(name) != TAKEN_AT_HIGHEST)
            continue;
        if (!only_higher)
            memset(column->values, 0, later->rows.count * sizeof *column->values);
        carry_column(&carrier, name, column->values, carried->values);
    }
    free(carrier.matches);
}

void carry_growth(struct profile *later, const struct profile *earlier)
{
    const struct profile_column *gains = profile_find_column(earlier, INTERVAL_GROWTH);
    const struct profile_column *times = profile_find_column(earlier, INTERVAL_GROWTH_TIME);
    if (!gains || !times)
        return;
    int64_t *new_gains = profile_add_column(later, INTERVAL_GROWTH, gains->unit);
    int64_t *new_times = profile_add_column(later, INTERVAL_GROWTH_TIME, times->unit);
    if (!column_total(earlier, gains))
        return;
    struct carrier carrier = carrier_begin(later, earlier);
    for (size_t row = 0; row < earlier->rows.count; row++) {
        if (gains->values[row] && carrier.matches[row] != PROFILE_NONE) {
            new_gains[carrier.matches[row]] = gains->values[row];
            new_times[carrier.matches[row]] = times->values[row];
        }
    }
    free(carrier.matches);
}
