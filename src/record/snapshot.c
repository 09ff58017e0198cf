#include "record/snapshot.h"

#include "base/memory.h"

#include <string.h>

enum column {
    COLUMN_PEAK,
    COLUMN_OWN_PEAK,
    COLUMN_MAPPED,
    COLUMN_OWN_MAPPED,
    COLUMN_FILES,
    COLUMN_OWN_FILES,
    COLUMN_LIVE,
    COLUMN_LEAKED,
    COLUMN_ALLOCS,
    COLUMN_BYTES,
    COLUMN_TEMPORARY,
    COLUMN_SPACETIME,
    COLUMNS,
};

/* The first six are a pair for each space. */
static const struct {
    const char *name;
    enum profile_unit unit;
} column_kinds[COLUMNS] = {
    {METRIC_PEAK, PROFILE_UNIT_BYTES},
    {METRIC_PER_PROCESS(METRIC_PEAK), PROFILE_UNIT_BYTES},
    {METRIC_MAPPED, PROFILE_UNIT_BYTES},
    {METRIC_PER_PROCESS(METRIC_MAPPED), PROFILE_UNIT_BYTES},
    {METRIC_MAPPED_FILES, PROFILE_UNIT_BYTES},
    {METRIC_PER_PROCESS(METRIC_MAPPED_FILES), PROFILE_UNIT_BYTES},
    {METRIC_LIVE, PROFILE_UNIT_BYTES},
    {METRIC_LEAKED, PROFILE_UNIT_BYTES},
    {METRIC_ALLOCS, PROFILE_UNIT_COUNT},
    {METRIC_BYTES, PROFILE_UNIT_BYTES},
    {METRIC_TEMPORARY, PROFILE_UNIT_COUNT},
    {METRIC_SPACETIME, PROFILE_UNIT_BYTE_MILLISECONDS},
};

/* A tally and the process that it belongs to. */
struct part {
    const struct tally *tally;
    uint32_t process;
};

typedef VEC(struct part) part_list;

struct builder {
    const struct ledger *ledger;
    struct profile *profile;
    int64_t *values[COLUMNS];
    uint64_t sums[COLUMNS];
    bool overflowed[COLUMNS];
    struct profile_histogram sizes, lifetimes;
};

static void set_value(struct builder *builder, enum column column, size_t row, uint64_t value)
{
    if (!value)
        return; /* leaves the pages of unused columns untouched */
    uint64_t room = INT64_MAX - builder->sums[column];
    builder->overflowed[column] |= value > room;
    builder->values[column][row] = (int64_t)(value < room ? value : room);
    builder->sums[column] += (uint64_t)builder->values[column][row];
}

static uint64_t byte_milliseconds(const struct ledger *ledger, const struct site *site)
{
    __uint128_t byte_ticks = site->spacetime + (__uint128_t)site->live * ledger->now;
    double value = (double)byte_ticks * ledger->clock.ns_per_tick / 1e6 + 0.5;
    return value < 0x1p63 ? (uint64_t)value : UINT64_MAX;
}

static void add_cell(struct profile_histogram *histogram, size_t row, unsigned bin, uint64_t count)
{
    if (count)
        VEC_PUSH(histogram->cells, (struct profile_histogram_cell){(uint32_t)row, bin, count});
}

static void fill_row(struct builder *builder, size_t row, const struct tally *tally,
                     const struct site *site)
{
    enum space space = site->space;
    set_value(builder, COLUMN_PEAK + 2 * space, row,
              peak_share_bytes(site->tree_share, site->live, &builder->ledger->tree[space]));
    set_value(builder, COLUMN_OWN_PEAK + 2 * space, row,
              peak_share_bytes(site->own_share, site->live, &tally->levels[space]));
    if (space != SPACE_HEAP)
        return;
    set_value(builder, COLUMN_LIVE, row, site->live + site->leaked);
    set_value(builder, COLUMN_LEAKED, row, site->leaked);
    set_value(builder, COLUMN_ALLOCS, row, site->allocs);
    set_value(builder, COLUMN_BYTES, row, site->bytes);
    set_value(builder, COLUMN_TEMPORARY, row, site->temporary);
    set_value(builder, COLUMN_SPACETIME, row, byte_milliseconds(builder->ledger, site));
    for (unsigned bin = 0; site->size_counts && bin < SIZE_BINS; bin++)
        add_cell(&builder->sizes, row, bin, site_sizes_in(site, bin));
    if (!site->size_counts)
        add_cell(&builder->sizes, row, site->first_size_bin, site->allocs);
    for (unsigned bin = 0; bin < LIFETIME_BINS; bin++)
        add_cell(&builder->lifetimes, row, bin, site->lifetime_counts[bin]);
}

static void add_rows(struct profile *profile, struct part part)
{
    uint32_t first_thread = (uint32_t)profile->threads.count;
    VEC_EACH (thread, part.tally->threads)
        VEC_PUSH(profile->threads,
                 (struct profile_thread){part.process, thread->tid, thread->count,
                                         string_table_add(&profile->strings, thread->name)});
    VEC_EACH (site, part.tally->sites)
        VEC_PUSH(profile->rows, (struct profile_row){first_thread + site->thread, site->stack});
}

static void add_costs(const struct ledger *ledger, const part_list *parts, struct profile *profile)
{
    struct builder builder = {.ledger = ledger, .profile = profile};
    VEC_EACH (part, *parts)
        add_rows(profile, *part);
    for (enum column column = 0; column < COLUMNS; column++)
        builder.values[column] =
            profile_add_column(profile, column_kinds[column].name, column_kinds[column].unit);
    size_t row = 0;
    VEC_EACH (part, *parts)
        VEC_EACH (site, part->tally->sites)
            fill_row(&builder, row++, part->tally, site);
    for (enum column column = 0; column < COLUMNS; column++)
        if (builder.overflowed[column])
            profile_warn(profile, "The metric %s is too low: its total does not fit in 63 bits.",
                         column_kinds[column].name);

    builder.sizes.name = string_table_add(&profile->strings, HISTOGRAM_SIZES);
    for (unsigned bin = 0; bin < SIZE_BINS - 1; bin++)
        VEC_PUSH(builder.sizes.limits, (uint64_t)8 << bin);
    builder.lifetimes.name = string_table_add(&profile->strings, HISTOGRAM_LIFETIMES);
    for (unsigned bin = 0; bin < LIFETIME_BINS - 1; bin++)
        VEC_PUSH(builder.lifetimes.limits, lifetime_limit_ns(bin));
    VEC_PUSH(profile->histograms, builder.sizes);
    VEC_PUSH(profile->histograms, builder.lifetimes);
}

static struct profile_process describe_entry(const struct ledger *ledger,
                                             const struct roster_entry *entry,
                                             struct profile *profile)
{
    const struct string_table *strings = &ledger->roster.strings;
    return (struct profile_process){
        .pid = entry->outer_pid ? entry->outer_pid : entry->pid,
        .parent = entry->parent,
        .count = entry->count,
        .name = string_table_add(&profile->strings, string_table_get(strings, entry->name)),
        .command = string_table_add(&profile->strings, string_table_get(strings, entry->command)),
        .allocator =
            string_table_add(&profile->strings, string_table_get(strings, entry->allocator)),
        .start_ns = clock_to_ns(&ledger->clock, entry->start_time),
        .end_ns = clock_to_ns(&ledger->clock, entry->end_time),
        .peak_ns = clock_to_ns(&ledger->clock, entry->tally.levels[SPACE_HEAP].peak_time),
        .max_rss_bytes = entry->residency.max_rss_bytes,
        /* An exit's status goes to the process's parent. */
        .ending =
            entry->ending == PROFILE_ENDING_EXEC ? PROFILE_ENDING_EXEC : PROFILE_ENDING_UNKNOWN,
        .account = entry->residency.account,
        .cross_check = entry->residency.cross_check,
    };
}

/* A running member of a group gets a row of its own, since its peak is not settled. */
static void add_running(const struct ledger *ledger, struct image *image, struct monitor *monitor,
                        struct profile *profile, part_list *parts)
{
    const struct roster_entry *entry = &ledger->roster.entries.items[image->entry];
    struct roster_entry running = *entry;
    running.pid = image->identity.pid;
    running.outer_pid = image->identity.outer_pid;
    running.count = 1;
    running.start_time = image->start_time;
    running.end_time = ledger->now;
    running.residency = monitor_read(monitor, image);
    running.tally = image->tally;
    if (image->has_own_malloc && !image->tally.levels[SPACE_HEAP].peak)
        running.allocator = 0;

    uint32_t index = image->entry;
    struct profile_process process = describe_entry(ledger, &running, profile);
    process.ending = PROFILE_ENDING_RUNNING;
    if (profile->processes.items[index].count)
        index = (uint32_t)VEC_PUSH(profile->processes, process);
    else
        profile->processes.items[index] = process;
    VEC_PUSH(*parts, (struct part){&image->tally, index});
}

/* Programs that never reported get a row for each name, with no allocator. */
static void add_unseen(const struct ledger *ledger, struct snapshot *snapshot, uint32_t command_pid,
                       bool is_final, struct concerns *concerns)
{
    struct profile *profile = &snapshot->profile;
    struct map rows = {0};
    VEC_EACH (program, ledger->roster.expected) {
        if (!is_final && program->verdict <= EXEC_MISSING)
            continue;
        const char *path = string_table_get(&ledger->roster.strings, program->path);
        concerns_add(concerns, CONCERN_NOT_FOLLOWED + program->verdict, basename(path), 1);
        string_id name = string_table_add(&profile->strings, basename(path));
        uint64_t number = map_get(&rows, name), time = clock_to_ns(&ledger->clock, program->time);
        if (!number) {
            number = 1 + VEC_PUSH(profile->processes,
                                  (struct profile_process){
                                      .pid = program->pid,
                                      .parent = program->parent,
                                      .name = name,
                                      .command = string_table_add(&profile->strings, path),
                                      .start_ns = time,
                                      .end_ns = time});
            map_put(&rows, name, number);
        }
        profile->processes.items[number - 1].count++;
        if (program->pid == command_pid)
            snapshot->command_process = (uint32_t)number - 1;
    }
    map_free(&rows);
}

void snapshot_take(struct snapshot *snapshot, struct ledger *ledger, struct monitor *monitor,
                   uint32_t command_pid, bool is_final)
{
    struct profile *profile = &snapshot->profile;
    profile_init(profile);
    snapshot->location_count = ledger->stacks.locations.count;
    snapshot->command_process = PROFILE_NONE;
    profile->start_unix_ns = ledger->clock.start_unix_ns;
    profile->duration_ns = clock_to_ns(&ledger->clock, ledger->now);
    profile->peak_ns = clock_to_ns(&ledger->clock, ledger->tree[SPACE_HEAP].peak_time);
    profile->lost_events = ledger->lost_events;
    VEC_RESERVE(profile->stacks, ledger->stacks.nodes.count);
    profile->stacks.count = ledger->stacks.nodes.count;
    memcpy(profile->stacks.items, ledger->stacks.nodes.items,
           profile->stacks.count * sizeof *profile->stacks.items);

    struct roster *roster = &ledger->roster;
    struct concerns concerns = {0};
    concerns_copy(&concerns, &ledger->concerns);
    part_list parts = {0};
    VEC_EACH (image, roster->running)
        if (roster_is_worth_a_row(*image))
            roster_entry_of(roster, *image);
    VEC_EACH (entry, roster->entries) {
        uint32_t index =
            (uint32_t)VEC_PUSH(profile->processes, describe_entry(ledger, entry, profile));
        VEC_PUSH(parts, (struct part){&entry->tally, index});
        if (entry->outer_pid == command_pid && !entry->is_group &&
            entry->ending != PROFILE_ENDING_EXEC)
            snapshot->command_process = index;
    }
    VEC_EACH (image, roster->running) {
        if ((*image)->entry != PROFILE_NONE)
            add_running(ledger, *image, monitor, profile, &parts);
        ledger_note_concerns(*image, &concerns);
    }
    add_unseen(ledger, snapshot, command_pid, is_final, &concerns);
    concerns_word(&concerns, profile);
    add_costs(ledger, &parts, profile);
    concerns_free(&concerns);
    VEC_FREE(parts);
}
