/* Turns tallies into a profile's threads, rows, columns and histograms. */
#include "record/snapshot/parts.h"

#include "base/memory.h"
#include "os/thread.h"

#include <math.h>
#include <sys/param.h>

/* The columns of very many rows wait for the memory that changes_add frees. */
enum { ROWS_WORTH_A_THREAD = 4096, ROWS_THAT_WAIT = 500000 };

enum column {
    COLUMN_PEAK,
    COLUMN_OWN_PEAK,
    COLUMN_LIVE,
    COLUMN_LEAKED,
    COLUMN_ALLOCS,
    COLUMN_BYTES,
    COLUMN_SPACETIME,
    POOL_COLUMNS, /* each pool has those up to here again */
    COLUMN_LOST = POOL_COLUMNS,
    COLUMN_REACHABLE,
    COLUMN_LOST_DIRECT,
    COLUMN_LOST_BY_HEAD,
    COLUMN_TEMPORARY,
    COLUMN_REALLOCS,
    COLUMN_REALLOC_BYTES,
    COLUMN_REALLOC_SHRINKS,
    COLUMN_ALLOCS_VARIANCE,
    COLUMN_BYTES_VARIANCE,
    COLUMN_MAPPED,
    COLUMN_OWN_MAPPED,
    COLUMN_FILES,
    COLUMN_OWN_FILES,
    COLUMN_CALLS,
    COLUMN_TAIL_CALLS,
    COLUMN_CPU, /* from here on as in enum time_cost */
    COLUMN_SAMPLES,
    COLUMN_OVERHEAD,
    COLUMN_FAULTS,
    COLUMN_WALL,
    COLUMN_CONTENTION,
    COLUMN_FIRST_POOL,
    COLUMNS = COLUMN_FIRST_POOL + MAX_POOL_NAMES * POOL_COLUMNS,
};

static const struct {
    const char *prefix;
    enum metric_id id;
} column_metrics[COLUMN_FIRST_POOL] = {
    {"", METRIC_ID_PEAK},
    {PER_PROCESS_PREFIX, METRIC_ID_PEAK},
    {"", METRIC_ID_LIVE},
    {"", METRIC_ID_LEAKED},
    {"", METRIC_ID_ALLOCS},
    {"", METRIC_ID_BYTES},
    {"", METRIC_ID_SPACETIME},
    {"", METRIC_ID_LOST},
    {"", METRIC_ID_REACHABLE},
    {"", METRIC_ID_LOST_DIRECT},
    {"", METRIC_ID_LOST_BY_HEAD},
    {"", METRIC_ID_TEMPORARY},
    {"", METRIC_ID_REALLOCS},
    {"", METRIC_ID_REALLOC_BYTES},
    {"", METRIC_ID_REALLOC_SHRINKS},
    {VARIANCE_PREFIX, METRIC_ID_ALLOCS},
    {VARIANCE_PREFIX, METRIC_ID_BYTES},
    {"", METRIC_ID_MAPPED},
    {PER_PROCESS_PREFIX, METRIC_ID_MAPPED},
    {"", METRIC_ID_MAPPED_FILES},
    {PER_PROCESS_PREFIX, METRIC_ID_MAPPED_FILES},
    {"", METRIC_ID_CALLS},
    {"", METRIC_ID_TAIL_CALLS},
    {"", METRIC_ID_CPU},
    {"", METRIC_ID_SAMPLES},
    {"", METRIC_ID_OVERHEAD},
    {"", METRIC_ID_FAULTS},
    {"", METRIC_ID_WALL},
    {"", METRIC_ID_CONTENTION},
};

static const struct metric_info *metric_of(enum column column)
{
    return &metric_table[column_metrics[column].id];
}

/* That of its peak, which its per-process column follows. */
static enum column first_column(enum space space)
{
    static const enum column columns[] = {COLUMN_PEAK, COLUMN_MAPPED, COLUMN_FILES};
    return space < SPACE_FIRST_POOL ? columns[space]
                                    : COLUMN_FIRST_POOL + (space - SPACE_FIRST_POOL) * POOL_COLUMNS;
}

struct costs {
    const struct ledger *ledger;
    const part_list *parts;
    struct profile *profile; /* not for the filling thread */
    struct job filling;
    int64_t *values[COLUMNS]; /* NULL for what was not recorded */
    uint64_t sums[COLUMNS];
    struct map overflowed; /* the addresses of such columns' values */
    double fault_factor;
    struct profile_histogram sizes, lifetimes;
};

static void set_value(struct costs *costs, enum column column, size_t row, uint64_t value)
{
    if (!value || !costs->values[column])
        return; /* leaves the pages of unused columns untouched */
    uint64_t room = INT64_MAX - costs->sums[column];
    if (value > room)
        map_put(&costs->overflowed, (uintptr_t)costs->values[column], true);
    costs->values[column][row] = (int64_t)MIN(value, room);
    costs->sums[column] += (uint64_t)costs->values[column][row];
}

static uint64_t rounded(double value)
{
    return value < 0x1p63 ? (uint64_t)llrint(value) : UINT64_MAX;
}

static uint64_t byte_milliseconds(const struct ledger *ledger, const struct site *site)
{
    __uint128_t byte_ticks = site->spacetime + (__uint128_t)site->live * ledger->now;
    return rounded((double)byte_ticks * ledger->clock.ns_per_tick / 1e6);
}

static void add_cell(struct profile_histogram *histogram, size_t row, unsigned bin, uint64_t count)
{
    if (count)
        VEC_PUSH(histogram->cells, (struct profile_histogram_cell){(uint32_t)row, bin, count});
}

static void fill_row(struct costs *costs, size_t row, const struct tally *tally,
                     const struct site *site)
{
    enum space space = site->space;
    enum column first = first_column(space);
    set_value(costs, first + COLUMN_PEAK, row,
              peak_share_bytes(site->tree_share, site->live, &costs->ledger->tree[space]));
    set_value(costs, first + COLUMN_OWN_PEAK, row,
              peak_share_bytes(site->own_share, site->live, &tally->levels[space]));
    if (space == SPACE_MAPPED || space == SPACE_FILES)
        return;
    const struct site_extras *extras = site_read_extras(site);
    set_value(costs, first + COLUMN_LIVE, row, site->live + extras->leaked);
    set_value(costs, first + COLUMN_LEAKED, row, extras->leaked);
    set_value(costs, first + COLUMN_ALLOCS, row, site->allocs);
    set_value(costs, first + COLUMN_BYTES, row, site->bytes);
    set_value(costs, first + COLUMN_SPACETIME, row, byte_milliseconds(costs->ledger, site));
    if (space != SPACE_HEAP)
        return;
    set_value(costs, COLUMN_CALLS, row, extras->calls);
    set_value(costs, COLUMN_TAIL_CALLS, row, extras->tail_calls);
    set_value(costs, COLUMN_LOST, row, extras->scanned.lost);
    set_value(costs, COLUMN_REACHABLE, row, extras->scanned.reachable);
    set_value(costs, COLUMN_LOST_DIRECT, row, extras->scanned.lost_direct);
    set_value(costs, COLUMN_LOST_BY_HEAD, row, extras->scanned.lost_by_head);
    set_value(costs, COLUMN_TEMPORARY, row, site->temporary);
    uint64_t sample_bytes = costs->ledger->settings.sample_bytes;
    if (sample_bytes) {
        set_value(costs, COLUMN_ALLOCS_VARIANCE, row, rounded(extras->allocs_variance));
        set_value(costs, COLUMN_BYTES_VARIANCE, row,
                  rounded(extras->bytes_variance / (double)sample_bytes));
    }
    set_value(costs, COLUMN_REALLOCS, row, extras->reallocs);
    set_value(costs, COLUMN_REALLOC_BYTES, row, extras->realloc_bytes);
    set_value(costs, COLUMN_REALLOC_SHRINKS, row, extras->realloc_shrinks);
    for (unsigned bin = 0; site->size_bin == SEVERAL_BINS && bin < SIZE_BINS; bin++)
        add_cell(&costs->sizes, row, bin, site_sizes_in(site, bin));
    if (site->size_bin != SEVERAL_BINS)
        add_cell(&costs->sizes, row, site->size_bin, site->allocs);
    for (unsigned bin = 0; bin < LIFETIME_BINS; bin++)
        add_cell(&costs->lifetimes, row, bin, site_lifetimes_in(site, bin));
}

const char *time_cost_metric(enum time_cost kind)
{
    return metric_of(COLUMN_CPU + kind)->name;
}

uint64_t time_cost_in_unit(enum time_cost kind, uint64_t value, double fault_factor)
{
    if (metric_of(COLUMN_CPU + kind)->unit == PROFILE_UNIT_MICROSECONDS)
        return (value + 500) / 1000;
    return kind == COST_FAULTS ? rounded((double)value * fault_factor) : value;
}

static void fill_time_row(struct costs *costs, size_t row, const struct time_site *site)
{
    struct history_entry entry = time_site_entry(site);
    for (enum time_cost kind = 0; kind < TIME_COSTS; kind++)
        set_value(costs, COLUMN_CPU + kind, row,
                  time_cost_in_unit(kind, (uint64_t)entry.values[kind], costs->fault_factor));
}

/* A thread that several sources saw gets one entry. Wall time may have missed a new name. */
static uint32_t add_thread(struct profile *profile, struct map *known, const struct part *part,
                           const struct thread_tally *thread)
{
    uint32_t process = part->process;
    uint64_t key = map_pair(process, thread->tid),
             number = thread->count == 1 ? map_get(known, key) : 0;
    if (!number)
        number = 1 + VEC_PUSH(profile->threads,
                              (struct profile_thread){process, thread->tid, thread->count, 0});
    if (thread->count == 1)
        map_put(known, key, number);
    if (thread->name[0] &&
        !(part->source == SOURCE_WALL && profile->threads.items[number - 1].name))
        profile->threads.items[number - 1].name = string_table_add(&profile->strings, thread->name);
    return (uint32_t)number - 1;
}

static void add_rows(struct profile *profile, const part_list *parts)
{
    struct map known = {0};
    VEC(uint32_t) threads = {0};
    VEC_EACH (part, *parts) {
        threads.count = 0;
        VEC_EACH (thread, part->tally->threads)
            VEC_PUSH(threads, thread->count ? add_thread(profile, &known, part, thread) : 0);
        if (!threads.count)
            continue;
        if (part->threads)
            memcpy(part->threads, threads.items, threads.count * sizeof *threads.items);
        VEC_EACH (site, part->tally->sites)
            VEC_PUSH(profile->rows,
                     (struct profile_row){threads.items[site->thread], site->stack, 0});
        VEC_EACH (site, part->tally->time_sites)
            VEC_PUSH(profile->rows,
                     (struct profile_row){threads.items[site->thread],
                                          part->stacks ? part->stacks[site->stack] : site->stack,
                                          part->waits ? part->waits[site->stack] : 0});
    }
    VEC_FREE(threads);
    map_free(&known);
}

/* A heap that is empty needs no scan, once nothing is running. */
static bool has_scans(const struct costs *costs)
{
    bool is_empty = !costs->ledger->lineage.running.count, is_seen = false;
    VEC_EACH (part, *costs->parts) {
        is_seen |= part->source == SOURCE_AGENT;
        VEC_EACH (site, part->tally->sites) {
            const struct site_extras *extras = site_read_extras(site);
            if (extras->scanned.lost || extras->scanned.reachable)
                return true;
            is_empty &= site->space != SPACE_HEAP || !extras->leaked;
        }
        if (part->tally->is_scanned)
            return true;
    }
    return costs->ledger->settings.scans && is_empty && is_seen;
}

static bool was_recorded(enum column column, const struct record_settings *settings,
                         bool was_scanned)
{
    if (column == COLUMN_ALLOCS_VARIANCE || column == COLUMN_BYTES_VARIANCE)
        return settings->sample_bytes;
    switch (metric_of(column)->family) {
    case FAMILY_EXACT_HEAP:
        return settings->heap && !settings->sample_bytes;
    case FAMILY_SCAN:
        return was_scanned;
    case FAMILY_CPU:
        return settings->cpu != PROFILE_CPU_OFF;
    case FAMILY_PERF:
        return settings->cpu == PROFILE_CPU_PERF;
    case FAMILY_CALLS:
        return settings->counted.count;
    case FAMILY_WALL:
        return settings->wall;
    default:
        return settings->heap;
    }
}

static int64_t *add_column(struct profile *profile, const char *pool, enum column column)
{
    char *name = column_name(column_metrics[column].prefix, pool, metric_of(column)->name);
    int64_t *values = profile_add_column(profile, name, metric_of(column)->unit);
    free(name);
    return values;
}

static void add_columns(struct costs *costs)
{
    const struct ledger *ledger = costs->ledger;
    bool was_scanned = has_scans(costs);
    for (enum column column = 0; column < COLUMN_FIRST_POOL; column++)
        if (was_recorded(column, &ledger->settings, was_scanned))
            costs->values[column] = add_column(costs->profile, NULL, column);
    for (unsigned pool = 0; pool < ledger->pool_names.count; pool++)
        for (enum column column = 0; column < POOL_COLUMNS; column++)
            costs->values[first_column(SPACE_FIRST_POOL + pool) + column] =
                add_column(costs->profile, ledger->pool_names.names[pool], column);
}

static void add_histograms(struct costs *costs)
{
    struct profile *profile = costs->profile;
    size_histogram_label(&costs->sizes, profile);
    costs->lifetimes.name = string_table_add(&profile->strings, HISTOGRAM_LIFETIMES);
    for (unsigned bin = 0; bin < LIFETIME_BINS - 1; bin++)
        VEC_PUSH(costs->lifetimes.limits, lifetime_limit_ns(bin));
    VEC_PUSH(profile->histograms, costs->sizes);
    VEC_PUSH(profile->histograms, costs->lifetimes);
}

static void *fill_rows(void *argument)
{
    struct costs *costs = argument;
    size_t row = 0;
    VEC_EACH (part, *costs->parts) {
        VEC_EACH (site, part->tally->sites)
            fill_row(costs, row++, part->tally, site);
        VEC_EACH (site, part->tally->time_sites)
            fill_time_row(costs, row++, site);
    }
    return NULL;
}

struct costs *costs_begin(const struct ledger *ledger, const part_list *parts, double fault_factor,
                          struct profile *profile)
{
    struct costs *costs = xmalloc(sizeof *costs);
    *costs = (struct costs){ledger, parts, profile, .fault_factor = fault_factor};
    add_rows(profile, parts);
    add_columns(costs);
    costs->filling =
        profile->rows.count > ROWS_WORTH_A_THREAD && profile->rows.count < ROWS_THAT_WAIT
            ? job_start("cairn-costs", fill_rows, costs)
            : (struct job){fill_rows, .argument = costs};
    return costs;
}

void costs_end(struct costs *costs)
{
    struct profile *profile = costs->profile;
    job_wait(costs->filling);
    VEC_EACH (column, profile->columns)
        if (map_get(&costs->overflowed, (uintptr_t)column->values))
            notes_add(&profile->notes, NOTE_DATA_MISSING,
                      "The metric %s is too low: its total does not fit in 63 bits.",
                      profile_text(profile, column->name));
    map_free(&costs->overflowed);
    if (costs->ledger->settings.heap) {
        add_histograms(costs);
    } else {
        VEC_FREE(costs->sizes.cells);
        VEC_FREE(costs->lifetimes.cells);
    }
    free(costs);
}
