#include "record/processes/table.h"

#include "base/invariant.h"
#include "base/memory.h"
#include "base/order.h"

#include <string.h>
#include <sys/param.h>

static struct process_entry *hold(struct process_entry *entry)
{
    if (entry)
        entry->references++;
    return entry;
}

static void discard_tally(struct tally **tally)
{
    if (*tally)
        tally_free(*tally);
    free(*tally);
    *tally = NULL;
}

static void release(struct process_entry *entry)
{
    if (!entry || --entry->references)
        return;
    release(entry->parent);
    release(entry->same_as);
    if (entry->ending != PROFILE_ENDING_RUNNING)
        discard_tally(&entry->tally);
    for (enum process_source source = 0; source < PROCESS_SOURCES; source++)
        discard_tally(&entry->folded[source]);
    free(entry->name);
    free(entry->command);
    free(entry->allocator);
    free(entry);
}

static void point_at(struct process_entry **pointer, struct process_entry *entry)
{
    hold(entry);
    release(*pointer);
    *pointer = entry;
}

struct process_entry *process_table_hold(struct process_table *table, struct process_entry *entry)
{
    pthread_mutex_lock(&table->lock);
    hold(entry);
    pthread_mutex_unlock(&table->lock);
    return entry;
}

void process_table_release(struct process_table *table, struct process_entry *entry)
{
    pthread_mutex_lock(&table->lock);
    release(entry);
    pthread_mutex_unlock(&table->lock);
}

struct process_entry *process_table_begin(struct process_table *table, struct process_entry entry)
{
    struct process_entry *added = xmalloc(sizeof *added);
    pthread_mutex_lock(&table->lock);
    entry.ending = PROFILE_ENDING_RUNNING;
    entry.serial = ++table->last_serial;
    entry.count = entry.references = 1;
    entry.has_costs = entry.source == SOURCE_AGENT; /* that it used no heap is worth a row too */
    entry.is_past_cap =
        table->row_count + table->unsettled[entry.source]++ >= MAX_SEPARATE_IMAGES ||
        table->site_count >= MAX_ENDED_SITES;
    entry.older = map_get_pointer(&table->newest_by_pid, entry.pid);
    hold(entry.parent);
    *added = entry;
    map_put(&table->newest_by_pid, entry.pid, (uintptr_t)added);
    pthread_mutex_unlock(&table->lock);
    return added;
}

void process_table_end(struct process_table *table, struct process_entry *entry, uint64_t end_ns,
                       enum profile_ending ending)
{
    struct tally *tally = entry->tally ? xmalloc(sizeof *tally) : NULL;
    if (tally) {
        *tally = *entry->tally;
        *entry->tally = (struct tally){0};
    }
    pthread_mutex_lock(&table->lock);
    INVARIANT(entry->ending == PROFILE_ENDING_RUNNING && ending != PROFILE_ENDING_RUNNING);
    entry->tally = tally;
    entry->end_ns = MAX(end_ns, entry->start_ns);
    entry->ending = ending;
    VEC_PUSH(table->ended, entry);
    pthread_mutex_unlock(&table->lock);
}

void process_table_advance(struct process_table *table, enum process_source source,
                           uint64_t time_ns)
{
    pthread_mutex_lock(&table->lock);
    table->progress_ns[source] = MAX(time_ns, 1);
    pthread_mutex_unlock(&table->lock);
}

/* No later entry can be matched with it. */
static void forget(struct process_table *table, struct process_entry *entry)
{
    struct process_entry *newest = map_get_pointer(&table->newest_by_pid, entry->pid);
    struct process_entry **link = &newest;
    while (*link && *link != entry)
        link = &(*link)->older;
    *link = entry->older;
    if (newest)
        map_put(&table->newest_by_pid, entry->pid, (uintptr_t)newest);
    else
        map_remove(&table->newest_by_pid, entry->pid);
    release(entry);
}

static bool has_own_costs(const struct process_entry *entry)
{
    return entry->tally && !tally_is_empty(entry->tally);
}

/* Like process_entry_row, but it follows no match that is only for the time being. */
static struct process_entry *settled_row(struct process_entry *entry)
{
    while (entry->is_settled && entry->same_as)
        entry = entry->same_as;
    return entry;
}

static void link_to(struct process_entry *entry, struct process_entry *other)
{
    point_at(&entry->same_as, other);
    entry->has_costs |= has_own_costs(entry);
    for (; other && entry->has_costs; other = other->same_as)
        other->has_costs = true;
}

/* For an entry that no better source knows. A fork that goes on to exec is a step of its parent's.
 * So is one that a better source would have seen, as that sees its parent. For the agent, such a
 * fork shared its parent's heap or left it alone: a spawn that failed, or a leak checker's helper.
 * For perf events, it is one whose exec a poll has missed. */
static bool is_parents_fork(const struct process_table *table, const struct process_entry *entry,
                            uint64_t now_ns)
{
    if (!entry->is_forked || entry->ending == PROFILE_ENDING_EXEC || !entry->parent)
        return entry->is_forked && entry->ending == PROFILE_ENDING_EXEC;
    const struct process_entry *parent = process_entry_row(entry->parent);
    if (parent->source >= entry->source && !parent->is_settled)
        parent = match_entry(parent, map_get_pointer(&table->newest_by_pid, parent->pid), now_ns);
    return parent && parent->source < entry->source && parent->source != SOURCE_LAUNCHER;
}

static void match(struct process_table *table, struct process_entry *entry, uint64_t now_ns)
{
    struct process_entry *same = NULL;
    bool needs_no_row = entry->is_parents_work;
    if (entry->source > SOURCE_LAUNCHER) {
        same = match_entry(entry, map_get_pointer(&table->newest_by_pid, entry->pid), now_ns);
        needs_no_row |= !same && ((!entry->has_costs && !has_own_costs(entry)) ||
                                  is_parents_fork(table, entry, now_ns));
    }
    link_to(entry, needs_no_row && !same ? entry->parent : same);
}

static void fold_tally(const struct process_table *table, struct process_entry *row,
                       enum process_source source, struct tally **tally)
{
    if (!*tally)
        return;
    if (!row->folded[source])
        row->folded[source] = xcalloc(1, sizeof **tally);
    tally_fold(row->folded[source], *tally, table->tree, table->timeline);
    discard_tally(tally);
}

/* For an entry that has stopped being a row. */
static void pass_on_folded(const struct process_table *table, struct process_entry *entry)
{
    for (enum process_source source = 0; source < PROCESS_SOURCES; source++)
        fold_tally(table, settled_row(entry), source, &entry->folded[source]);
}

void process_table_withdraw(struct process_table *table, struct process_entry *entry,
                            struct process_entry *stand_in)
{
    pthread_mutex_lock(&table->lock);
    entry->is_settled = true;
    link_to(entry, stand_in);
    pass_on_folded(table, entry);
    table->unsettled[entry->source]--;
    forget(table, entry);
    pthread_mutex_unlock(&table->lock);
}

/* Images that call exec are not counted as processes, so they have groups of their own. */
static struct process_entry *find_group(struct process_table *table,
                                        const struct process_entry *member)
{
    char *key = xasprintf("%d %d %d %s/%s", member->source, member->verdict,
                          member->ending == PROFILE_ENDING_EXEC,
                          member->allocator ? member->allocator : "", member->name);
    string_id id = string_table_add(&table->group_keys, key);
    free(key);
    struct process_entry *group = map_get_pointer(&table->groups, id);
    if (group)
        return group;
    group = xmalloc(sizeof *group);
    *group = (struct process_entry){
        .source = member->source,
        .verdict = member->verdict,
        .name = xstrdup(member->name),
        .command = member->command ? xstrdup(member->command) : NULL,
        .allocator = member->allocator ? xstrdup(member->allocator) : NULL,
        .has_linked_allocator = member->has_linked_allocator,
        .ending = member->ending,
        .serial = UINT64_MAX,
        .is_past_cap = true,
        .is_settled = true,
        .references = 1,
    };
    map_put(&table->groups, id, (uintptr_t)group);
    VEC_PUSH(table->kept, group);
    return group;
}

static void join_group(struct process_table *table, struct process_entry *member)
{
    struct process_entry *group = find_group(table, member);
    if (member->serial < group->serial) { /* the oldest member's parent is older than the group */
        group->serial = member->serial;
        group->pid = member->pid;
        group->start_ns = member->start_ns;
        point_at(&group->parent, member->parent);
    }
    group->count++;
    group->end_ns = MAX(group->end_ns, member->end_ns);
    struct bypass bypass = member->residency.bypass.bytes > group->residency.bypass.bytes
                               ? member->residency.bypass
                               : group->residency.bypass;
    if (member->residency.max_rss_bytes > group->residency.max_rss_bytes)
        group->residency = member->residency;
    group->residency.bypass = bypass;
    link_to(member, group);
}

/* Whether its costs stay apart, and so keep their threads, in the row of another entry. */
static bool stays_apart(struct process_table *table, struct process_entry *entry)
{
    const struct process_entry *row = settled_row(entry);
    if (row->pid == entry->pid && !row->is_past_cap &&
        (row->is_settled || row->source == SOURCE_AGENT))
        return true;
    /* A group's own peak is its highest member's, which only folding finds. */
    return !entry->tally->sites.count && table->guest_count++ < MAX_SEPARATE_IMAGES;
}

static void settle(struct process_table *table, struct process_entry *entry)
{
    entry->is_settled = true;
    table->unsettled[entry->source]--;
    match(table, entry, UINT64_MAX >> 1);
    if (!entry->same_as && (entry->is_past_cap || entry->source == SOURCE_LAUNCHER))
        join_group(table, entry);
    if (!entry->same_as) {
        table->row_count++;
        table->site_count += entry->tally ? entry->tally->sites.count : 0;
        VEC_PUSH(table->kept, hold(entry));
        return;
    }
    /* Skipping settled entries keeps a long line of forks from becoming a chain that never ends. */
    point_at(&entry->same_as, settled_row(entry));
    point_at(&entry->parent, NULL);
    pass_on_folded(table, entry);
    if (!has_own_costs(entry))
        discard_tally(&entry->tally);
    else if (stays_apart(table, entry))
        VEC_PUSH(table->kept, hold(entry));
    else
        fold_tally(table, settled_row(entry), entry->source, &entry->tally);
}

/* Whether all sources before `limit` have told of the time at which the entry ended. */
static bool have_caught_up(const struct process_table *table, const struct process_entry *entry,
                           enum process_source limit)
{
    for (enum process_source source = 0; source < limit; source++)
        if (table->progress_ns[source] &&
            table->progress_ns[source] < entry->end_ns + MATCH_SLACK_NS)
            return false;
    return true;
}

/* A program may run itself again to get the agent, as the shell of `system` does. Both images are
 * then one row, however long the second takes to report on a busy machine. */
static bool awaits_successor(const struct process_table *table, const struct process_entry *entry)
{
    const uint64_t patience_ns = 5000000000;
    struct process_entry *newest = map_get_pointer(&table->newest_by_pid, entry->pid);
    uint64_t progress_ns = table->progress_ns[SOURCE_AGENT];
    return entry->source == SOURCE_PERF && entry->ending == PROFILE_ENDING_EXEC &&
           !entry->is_forked && progress_ns && progress_ns < entry->end_ns + patience_ns &&
           newest != entry && !newest->is_settled && strcmp(newest->name, entry->name) == 0 &&
           !match_entry(entry, newest, progress_ns);
}

static bool may_yet_be_matched(const struct process_table *table, const struct process_entry *entry)
{
    for (const struct process_entry *other = map_get_pointer(&table->newest_by_pid, entry->pid);
         other; other = other->older)
        if (other->source > entry->source && !other->is_settled &&
            other->start_ns <= entry->end_ns + MATCH_SLACK_NS)
            return true;
    return !have_caught_up(table, entry, PROCESS_SOURCES);
}

number_list process_table_running_pids(struct process_table *table)
{
    number_list pids = {0};
    pthread_mutex_lock(&table->lock);
    MAP_EACH (newest, table->newest_by_pid)
        if (((struct process_entry *)(uintptr_t)newest->value)->ending == PROFILE_ENDING_RUNNING)
            VEC_PUSH(pids, (int)newest->key);
    pthread_mutex_unlock(&table->lock);
    return pids;
}

void process_table_settle(struct process_table *table, bool is_final)
{
    pthread_mutex_lock(&table->lock);
    size_t count = table->ended.count;
    table->ended.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct process_entry *entry = table->ended.items[i];
        if (!entry->is_settled && (is_final || (have_caught_up(table, entry, entry->source) &&
                                                !awaits_successor(table, entry))))
            settle(table, entry);
        if (entry->is_settled && !may_yet_be_matched(table, entry))
            forget(table, entry);
        else
            table->ended.items[table->ended.count++] = entry;
    }
    pthread_mutex_unlock(&table->lock);
}

static int compare_entries(const void *left, const void *right)
{
    const struct process_entry *a = *(struct process_entry *const *)left;
    const struct process_entry *b = *(struct process_entry *const *)right;
    if (a->source != b->source)
        return ORDER(a->source, b->source);
    /* A group has the serial of its oldest member, whose costs may have been kept apart. */
    return a->serial != b->serial ? ORDER(a->serial, b->serial) : ORDER(!b->same_as, !a->same_as);
}

entry_list process_table_list(struct process_table *table, uint64_t now_ns)
{
    entry_list list = {0};
    VEC_EACH (entry, table->kept)
        VEC_PUSH(list, *entry);
    MAP_EACH (item, table->newest_by_pid)
        for (struct process_entry *entry = (void *)(uintptr_t)item->value; entry;
             entry = entry->older)
            if (!entry->is_settled)
                VEC_PUSH(list, entry);
    VEC_SORT(list, compare_entries);
    VEC_EACH (entry, list)
        if (!(*entry)->is_settled)
            match(table, *entry, now_ns);
    return list;
}

void process_table_free(struct process_table *table)
{
    MAP_EACH (item, table->newest_by_pid) {
        for (struct process_entry *entry = (void *)(uintptr_t)item->value, *older; entry;
             entry = older) {
            older = entry->older;
            release(entry);
        }
    }
    VEC_EACH (entry, table->kept)
        release(*entry);
    VEC_FREE(table->ended);
    VEC_FREE(table->kept);
    map_free(&table->newest_by_pid);
    map_free(&table->groups);
    string_table_free(&table->group_keys);
}
