#include "transform/subtraction.h"

#include "base/memory.h"

#include <sys/param.h>

static uint32_t *number_rows(const struct profile *profile, int likeness, bool is_later,
                             struct map *threads, struct map *rows)
{
    uint32_t *keys = xcalloc(profile->rows.count, sizeof *keys);
    for (size_t i = 0; i < profile->rows.count; i++) {
        struct profile_row row = profile->rows.items[i];
        const struct profile_thread *thread = &profile->threads.items[row.thread];
        const struct profile_process *process = &profile->processes.items[thread->process];
        if (likeness == AMONG_FOLDED && is_later && process->count == 1 && thread->count == 1)
            continue;
        uint32_t owner =
            likeness == SAME_THREAD ? map_number(threads, map_pair(process->pid, thread->tid)) : 0;
        if (row.wait) /* a recording's waits keep their numbers, and no pid is so high */
            owner = map_number(threads, map_pair(~row.wait, owner));
        uint64_t key = map_pair(owner, row.stack);
        keys[i] = is_later ? map_number(rows, key) : (uint32_t)map_get(rows, key);
    }
    return keys;
}

struct subtraction subtraction_begin(const struct profile *earlier, const struct profile *later)
{
    struct subtraction subtraction = {.earlier = earlier, .later = later};
    for (int likeness = 0; likeness < LIKENESSES; likeness++) {
        struct map threads = {0}, rows = {0};
        subtraction.later_keys[likeness] = number_rows(later, likeness, true, &threads, &rows);
        subtraction.earlier_keys[likeness] = number_rows(earlier, likeness, false, &threads, &rows);
        subtraction.key_counts[likeness] = rows.count + 1;
        map_free(&rows);
        map_free(&threads);
    }
    return subtraction;
}

void subtraction_free(struct subtraction *subtraction)
{
    for (int likeness = 0; likeness < LIKENESSES; likeness++) {
        free(subtraction->earlier_keys[likeness]);
        free(subtraction->later_keys[likeness]);
    }
}

/* Takes as much of each value as its key has in `amounts`, from both. Returns whether any is left
 * of the values. */
static bool take_amounts(int64_t *values, const uint32_t *keys, size_t count, int64_t *amounts)
{
    bool is_any_left = false;
    for (size_t row = 0; row < count; row++) {
        if (!values[row])
            continue;
        int64_t taken = keys[row] ? MIN(values[row], amounts[keys[row]]) : 0;
        amounts[keys[row]] -= taken;
        is_any_left |= (values[row] -= taken) != 0;
    }
    return is_any_left;
}

static int64_t *sum_by_key(const int64_t *values, const uint32_t *keys, size_t count,
                           size_t key_count)
{
    int64_t *sums = xcalloc(key_count, sizeof *sums);
    for (size_t row = 0; row < count; row++)
        if (values[row])
            sums[keys[row]] += values[row];
    return sums;
}

void subtract_totals(const struct subtraction *subtraction, int64_t *later, const int64_t *earlier)
{
    size_t later_count = subtraction->later->rows.count, count = subtraction->earlier->rows.count;
    int64_t *owed = xcalloc(count, sizeof *owed);
    for (size_t row = 0; row < count; row++)
        owed[row] = earlier[row];
    bool is_any_owed = true;
    for (int likeness = 0; likeness < LIKENESSES && is_any_owed; likeness++) {
        const uint32_t *later_keys = subtraction->later_keys[likeness];
        const uint32_t *keys = subtraction->earlier_keys[likeness];
        size_t key_count = subtraction->key_counts[likeness];
        int64_t *debts = sum_by_key(owed, keys, count, key_count);
        int64_t *funds = sum_by_key(later, later_keys, later_count, key_count);
        take_amounts(later, later_keys, later_count, debts);
        is_any_owed = take_amounts(owed, keys, count, funds);
        free(funds);
        free(debts);
    }
    free(owed);
}

uint32_t *subtraction_match_rows(const struct subtraction *subtraction)
{
    uint32_t *matches = xcalloc(subtraction->earlier->rows.count, sizeof *matches);
    uint32_t *rows[LIKENESSES]; /* by key, a later row that has it */
    for (int likeness = 0; likeness < LIKENESSES; likeness++) {
        rows[likeness] = xcalloc(subtraction->key_counts[likeness], sizeof(uint32_t));
        for (uint32_t row = 0; row < subtraction->later->rows.count; row++)
            rows[likeness][subtraction->later_keys[likeness][row]] = row;
    }
    for (size_t row = 0; row < subtraction->earlier->rows.count; row++) {
        int likeness = 0;
        while (likeness < LIKENESSES && !subtraction->earlier_keys[likeness][row])
            likeness++;
        matches[row] = likeness < LIKENESSES
                           ? rows[likeness][subtraction->earlier_keys[likeness][row]]
                           : PROFILE_NONE;
    }
    for (int likeness = 0; likeness < LIKENESSES; likeness++)
        free(rows[likeness]);
    return matches;
}

void subtract_levels(const struct subtraction *subtraction, int64_t *later, const int64_t *earlier)
{
    uint32_t *matches = subtraction_match_rows(subtraction);
    for (size_t row = 0; row < subtraction->earlier->rows.count; row++)
        if (matches[row] != PROFILE_NONE)
            later[matches[row]] -= earlier[row];
    free(matches);
}
