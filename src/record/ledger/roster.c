#include "record/ledger/roster.h"

#include "base/order.h"
#include "base/text.h"

#include <string.h>

/* Beyond either, new images are folded by name, which bounds memory and the file. */
enum { MAX_SEPARATE_IMAGES = 1000, MAX_ENDED_SITES = 300000 };

/* Beside a name, in the keys of groups_by_name. */
enum { GROUP_TWIN = 1, GROUP_OF_UNSEEN };

void roster_add(struct roster *roster, struct image *image)
{
    VEC_PUSH(roster->running, image);
}

static bool is_fork_parent(const struct wire_identity *parent, const struct wire_identity *child)
{
    return parent->image_id == child->forked_from;
}

static bool is_spawner(const struct wire_identity *parent, const struct wire_identity *child)
{
    return parent->pid == child->parent_pid;
}

static bool is_same_program(const struct wire_identity *image, const struct wire_identity *wanted)
{
    return image->pid == wanted->pid && !image->forked_from;
}

static bool is_same_process(const struct wire_identity *image, const struct wire_identity *wanted)
{
    return image->outer_pid == wanted->outer_pid;
}

typedef bool relation(const struct wire_identity *, const struct wire_identity *);

static struct image *find_running(const struct roster *roster, relation *is_related,
                                  const struct wire_identity *identity)
{
    for (size_t i = roster->running.count; i--;) {
        struct image *image = roster->running.items[i];
        if (image->name && &image->identity != identity && is_related(&image->identity, identity))
            return image;
    }
    return NULL;
}

static const struct ended_image *find_ended(const struct roster *roster, relation *is_related,
                                            const struct wire_identity *identity)
{
    for (size_t age = 1; age <= roster->history_count && age <= ROSTER_HISTORY; age++) {
        const struct ended_image *ended =
            &roster->history[(roster->history_count - age) % ROSTER_HISTORY];
        if (is_related(&ended->identity, identity))
            return ended;
    }
    return NULL;
}

static uint32_t find_parent(struct roster *roster, const struct wire_identity *identity)
{
    const struct ended_image *ended;
    if (!identity->forked_from && (ended = find_ended(roster, is_same_process, identity)) &&
        ended->was_replaced)
        return ended->entry;

    relation *is_parent = identity->forked_from ? is_fork_parent : is_spawner;
    struct image *running = find_running(roster, is_parent, identity);
    if (running)
        return roster_entry_of(roster, running);
    if ((ended = find_ended(roster, is_parent, identity)))
        return ended->entry;
    return roster->entries.count ? 0 : PROFILE_NONE;
}

/* The loader, run as a command, looks static too; but it is the program that then reports. */
static bool cannot_report(const struct roster *roster, const struct expected_program *program)
{
    const char *name = basename(string_table_get(&roster->strings, program->path));
    return program->verdict == EXEC_STATIC && strcmp(name, "ld.so") != 0 &&
           !text_starts_with(name, "ld-linux");
}

void roster_introduce(struct roster *roster, struct image *image)
{
    image->parent_entry = find_parent(roster, &image->identity);
    if (image->identity.forked_from)
        return;
    /* system and popen start their shells unannounced, so not every image is expected. */
    uint64_t number = map_get(&roster->expected_by_pid, image->identity.pid);
    struct expected_program *expected = number ? &roster->expected.items[number - 1] : NULL;
    if (expected && expected->parent != PROFILE_NONE)
        image->parent_entry = expected->parent;
    if (expected && cannot_report(roster, expected)) {
        expected->was_replaced = true;
        map_remove(&roster->expected_by_pid, expected->pid);
    } else {
        roster_stop_expecting(roster, image->identity.pid);
    }
    roster_entry_of(roster, image);
}

uint32_t roster_entry_of(struct roster *roster, struct image *image)
{
    if (image->entry != PROFILE_NONE)
        return image->entry;
    string_id name = string_table_add(&roster->strings, image->name);
    bool is_group =
        roster->entries.count >= MAX_SEPARATE_IMAGES || roster->ended_sites >= MAX_ENDED_SITES;
    uint64_t number = is_group ? map_get(&roster->groups_by_name, name) : 0;
    if (!number) {
        number = 1 + VEC_PUSH(roster->entries,
                              (struct roster_entry){
                                  .pid = image->identity.pid,
                                  .outer_pid = image->identity.outer_pid,
                                  .parent = image->parent_entry,
                                  .is_group = is_group,
                                  .name = name,
                                  .allocator = string_table_add(&roster->strings, image->allocator),
                                  .command = string_table_add(&roster->strings, image->command),
                                  .start_time = image->start_time,
                              });
        if (is_group)
            map_put(&roster->groups_by_name, name, number);
    }
    return image->entry = (uint32_t)number - 1;
}

/* More than a fork takes to reach its exec. */
enum { BRIEF_CPU_NS = 20000000 };

bool roster_is_worth_a_row(const struct image *image)
{
    return image->name && (image->entry != PROFILE_NONE || image->tally.sites.count ||
                           image->cpu_ns > BRIEF_CPU_NS || image->ending != PROFILE_ENDING_EXEC);
}

/* Images that call exec are not counted as processes, so a group holds only those or only others.
 * Its first member to end decides, and a twin takes the other kind. */
static uint32_t entry_for_ending(struct roster *roster, struct image *image)
{
    uint32_t index = roster_entry_of(roster, image);
    struct roster_entry entry = roster->entries.items[index];
    if (!entry.count ||
        (entry.ending == PROFILE_ENDING_EXEC) == (image->ending == PROFILE_ENDING_EXEC))
        return index;
    uint64_t key = map_pair(GROUP_TWIN, entry.name), number = map_get(&roster->groups_by_name, key);
    if (!number) {
        entry.count = 0;
        entry.tally = (struct tally){0};
        entry.residency = (struct residency){0};
        number = 1 + VEC_PUSH(roster->entries, entry);
        map_put(&roster->groups_by_name, key, number);
    }
    return (uint32_t)number - 1;
}

static void take_totals(struct roster *roster, struct image *image,
                        const struct residency *residency, const struct level tree[SPACES],
                        const struct running_timeline *timeline)
{
    uint32_t index = entry_for_ending(roster, image);
    struct roster_entry *entry = &roster->entries.items[index];
    entry->count++;
    entry->end_time = image->last_time;
    entry->ending = image->ending;
    if (image->has_own_malloc && !image->tally.levels[SPACE_HEAP].peak)
        entry->allocator = 0;
    if (residency->max_rss_bytes > entry->residency.max_rss_bytes)
        entry->residency = *residency;
    if (entry->is_group) {
        tally_fold(&entry->tally, &image->tally, tree, timeline);
    } else {
        roster->ended_sites += image->tally.sites.count;
        entry->tally = image->tally;
        image->tally = (struct tally){0};
    }
}

void roster_retire(struct roster *roster, struct image *image, const struct residency *residency,
                   const struct level tree[SPACES], const struct running_timeline *timeline)
{
    if (roster_is_worth_a_row(image))
        take_totals(roster, image, residency, tree, timeline);
    roster->history[roster->history_count++ % ROSTER_HISTORY] = (struct ended_image){
        image->identity, image->entry != PROFILE_NONE ? image->entry : image->parent_entry,
        image->ending == PROFILE_ENDING_EXEC};
    for (size_t i = roster->running.count; i--;)
        if (roster->running.items[i] == image)
            VEC_SWAP_REMOVE(roster->running, i);
    image_free(image);
}

/* The entry that counts a name's programs which never reported. */
static struct roster_entry *entry_of_unseen(struct roster *roster,
                                            const struct expected_program *program, string_id name)
{
    uint64_t key = map_pair(GROUP_OF_UNSEEN, name), number = map_get(&roster->groups_by_name, key);
    if (!number) {
        number = 1 + VEC_PUSH(roster->entries, (struct roster_entry){.pid = program->pid,
                                                                     .parent = program->parent,
                                                                     .is_group = true,
                                                                     .name = name,
                                                                     .command = program->path,
                                                                     .start_time = program->time});
        map_put(&roster->groups_by_name, key, number);
    }
    return &roster->entries.items[number - 1];
}

static int compare_expected(const void *left, const void *right)
{
    const struct expected_program *a = left, *b = right;
    return ORDER(a->time, b->time);
}

/* Gives up on the older half. The first of each name and verdict stays, for the warning. */
static void fold_expected(struct roster *roster)
{
    struct expected_program *programs = roster->expected.items;
    size_t count = roster->expected.count;
    qsort(programs, count, sizeof *programs, compare_expected);
    struct map kinds = {0};
    roster->expected.count = 0;
    map_free(&roster->expected_by_pid);
    for (size_t i = 0; i < count; i++) {
        string_id name = string_table_add(
            &roster->strings, basename(string_table_get(&roster->strings, programs[i].path)));
        size_t known = kinds.count;
        if (map_number(&kinds, map_pair(programs[i].verdict, name)) <= known && i < count / 2) {
            struct roster_entry *entry = entry_of_unseen(roster, &programs[i], name);
            entry->count++;
            entry->end_time = programs[i].time;
            continue;
        }
        programs[roster->expected.count++] = programs[i];
        if (!programs[i].was_replaced)
            map_put(&roster->expected_by_pid, programs[i].pid, roster->expected.count);
    }
    roster->expected_after_fold = roster->expected.count;
    map_free(&kinds);
}

void roster_expect(struct roster *roster, struct image *starter, const struct wire_exec *exec,
                   bool has_started, uint64_t time)
{
    struct wire_identity wanted = {.pid = exec->pid};
    if (has_started && (find_running(roster, is_same_program, &wanted) ||
                        find_ended(roster, is_same_program, &wanted)))
        return;
    uint32_t parent = PROFILE_NONE;
    if (starter)
        parent = roster_is_worth_a_row(starter) ? roster_entry_of(roster, starter)
                                                : starter->parent_entry;
    if (roster->expected.count >= roster->expected_after_fold + ROSTER_EXPECTED_PER_FOLD)
        fold_expected(roster);
    size_t index = VEC_PUSH(
        roster->expected,
        (struct expected_program){exec->pid, parent, exec->verdict,
                                  string_table_add(&roster->strings, exec->path), time, false});
    map_put(&roster->expected_by_pid, exec->pid, index + 1);
}

void roster_stop_expecting(struct roster *roster, uint32_t pid)
{
    uint64_t number = map_remove(&roster->expected_by_pid, pid);
    if (!number)
        return;
    uint32_t moved_pid = roster->expected.items[roster->expected.count - 1].pid;
    if (map_get(&roster->expected_by_pid, moved_pid) == roster->expected.count)
        map_put(&roster->expected_by_pid, moved_pid, number);
    VEC_SWAP_REMOVE(roster->expected, number - 1);
}

void roster_free(struct roster *roster)
{
    VEC_EACH (image, roster->running)
        image_free(*image);
    VEC_EACH (entry, roster->entries)
        tally_free(&entry->tally);
    VEC_FREE(roster->running);
    VEC_FREE(roster->entries);
    VEC_FREE(roster->expected);
    map_free(&roster->groups_by_name);
    map_free(&roster->expected_by_pid);
    string_table_free(&roster->strings);
}
