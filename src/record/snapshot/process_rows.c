/* Turns the table of processes into a profile's. */
#include "record/snapshot/parts.h"

#include "base/invariant.h"
#include "base/text.h"

#include <sys/param.h>

static string_id add_text(struct profile *profile, const char *text)
{
    return string_table_add(&profile->strings, text ? text : "");
}

static uint32_t row_of(struct process_entry *entry)
{
    return entry ? process_entry_row(entry)->row : PROFILE_NONE;
}

/* NULL if its first argument is still the command's. The loader, run as a command, takes its own
 * name out of the program's arguments. */
static const char *find_title(const struct process_entry *entry)
{
    const char *first = entry->residency.first_argument;
    bool is_loader = text_starts_with(basename(first), "ld") && strstr(basename(first), ".so");
    return is_loader || !entry->command || text_starts_with(entry->command, first) ? NULL : first;
}

static struct profile_process describe(const struct process_entry *entry, const struct clock *clock,
                                       struct profile *profile)
{
    const struct tally *tally = entry->tally ? entry->tally : entry->folded[SOURCE_AGENT];
    struct level heap = tally ? tally->levels[SPACE_HEAP] : (struct level){0};
    /* Whether a program that never reported is still running is unknown. */
    enum profile_ending ending =
        entry->source == SOURCE_LAUNCHER ? PROFILE_ENDING_UNKNOWN : entry->ending;
    uint64_t end_ns = ending == PROFILE_ENDING_RUNNING
                          ? profile->duration_ns
                          : MIN(MAX(entry->start_ns, entry->end_ns), profile->duration_ns);
    bool has_command = entry->command && (*entry->command || entry->source == SOURCE_AGENT);
    return (struct profile_process){
        .pid = entry->pid,
        .parent = row_of(entry->parent),
        .count = entry->count,
        .name = add_text(profile, entry->name),
        .command = add_text(profile, has_command ? entry->command : entry->name),
        .title = add_text(profile, entry->count == 1 ? find_title(entry) : NULL),
        .allocator = add_text(profile, entry->allocator),
        .has_linked_allocator = entry->has_linked_allocator,
        .start_ns = MIN(entry->start_ns, end_ns),
        .end_ns = end_ns,
        .peak_ns = clock_to_ns(clock, heap.peak_time),
        .max_rss_bytes = entry->residency.max_rss_bytes,
        .ending = ending,
        .breakdown = entry->residency.breakdown,
        .cross_check = entry->residency.cross_check,
        .attachment.earlier_frees = entry->residency.earlier_frees,
        .unseen_bytes = entry->residency.bypass.bytes,
        .unseen_allocator = add_text(profile, entry->residency.bypass.allocator),
        .peak_stack = heap.peak_stack,
    };
}

/* Programs that never reported share a row for each name. */
static uint32_t add_row(const struct process_entry *entry, const struct clock *clock,
                        struct map *unreported_rows, struct profile *profile)
{
    struct profile_process process = describe(entry, clock, profile);
    INVARIANT(process.parent == PROFILE_NONE || process.parent < profile->processes.count);
    if (entry->source == SOURCE_LAUNCHER) {
        uint64_t number = map_get(unreported_rows, process.name);
        if (number) {
            profile->processes.items[number - 1].count += process.count;
            return (uint32_t)number - 1;
        }
        map_put(unreported_rows, process.name, profile->processes.count + 1);
    }
    uint32_t row = (uint32_t)VEC_PUSH(profile->processes, process);
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++) {
        struct profile_account account = entry->residency.accounts[moment];
        account.process = row;
        if (account.breakdown.rss)
            VEC_PUSH(profile->accounts, account);
    }
    return row;
}

static void add_parts(const entry_list *entries, enum process_source source, part_list *parts)
{
    VEC_EACH (item, *entries) {
        struct process_entry *entry = *item;
        struct part part = {.process = row_of(entry), .source = source};
        bool has_threads_to_show = !entry->same_as && entry->has_costs;
        if (entry->source == source && entry->tally &&
            (has_threads_to_show || !tally_is_empty(entry->tally))) {
            part.tally = entry->tally;
            VEC_PUSH(*parts, part);
        }
        if ((part.tally = entry->folded[source]))
            VEC_PUSH(*parts, part);
    }
}

/* Perf events read a command at the first sample: an idle process has none, and a server's child
 * may not have its title by then. Wall time looks later. */
static void add_later_command(struct process_entry *entry, struct profile *profile)
{
    const struct process_entry *row = process_entry_row(entry);
    if (entry->source != SOURCE_WALL || row->source != SOURCE_PERF || row->count != 1 ||
        !row->has_costs || !entry->command || !*entry->command ||
        strcmp(entry->name, row->name) != 0)
        return;
    struct profile_process *process = &profile->processes.items[row->row];
    if (process->command == process->name ||
        (text_starts_with(entry->command, row->name) && entry->command[strlen(row->name)] == ':'))
        process->command = add_text(profile, entry->command);
}

uint32_t process_rows_add(const struct snapshot_sources *sources, struct profile *profile,
                          part_list *parts, struct pending_notes *notes)
{
    entry_list entries = process_table_list(&sources->ledger->processes, profile->duration_ns);
    struct map unreported_rows = {0};
    struct process_entry *command = NULL;
    VEC_EACH (item, entries) {
        struct process_entry *entry = *item;
        bool may_yet_report =
            !sources->is_final && !entry->is_settled && entry->verdict <= EXEC_MISSING;
        bool is_unreported = entry->source == SOURCE_LAUNCHER && !may_yet_report;
        if (is_unreported)
            pending_notes_add(notes, REASON_NOT_FOLLOWED + entry->verdict, entry->name,
                              entry->count);
        if (!entry->same_as)
            entry->row = entry->has_costs || is_unreported
                             ? add_row(entry, &sources->ledger->clock, &unreported_rows, profile)
                             : row_of(entry->parent);
        if (entry->pid == sources->command_pid && entry->count == 1 &&
            entry->ending != PROFILE_ENDING_EXEC && (entry->has_costs || is_unreported) &&
            (!command || command->source == entry->source || is_unreported))
            command = entry;
    }
    VEC_EACH (item, entries)
        add_later_command(*item, profile);
    for (enum process_source source = 0; source < PROCESS_SOURCES; source++)
        add_parts(&entries, source, parts);
    map_free(&unreported_rows);
    VEC_FREE(entries);
    return row_of(command);
}
