#include "record/heap/lineage.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/tally/earlier_peaks.h"

/* More than a fork takes to reach its exec. */
enum { BRIEF_CPU_NS = 20000000 };

struct image *lineage_add(struct lineage *lineage, struct wire_identity identity)
{
    struct image *image = xcalloc(1, sizeof *image);
    image->identity = identity;
    image->tally.number = (uint32_t)identity.image_id;
    VEC_PUSH(lineage->running, image);
    lineage->nameless_count++;
    return image;
}

struct image *lineage_find(const struct lineage *lineage, uint64_t image_id)
{
    VEC_EACH (image, lineage->running)
        if ((*image)->identity.image_id == image_id)
            return *image;
    return NULL;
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
    return image->pid == wanted->pid && image->origin == WIRE_ORIGIN_EXEC;
}

static bool is_same_process(const struct wire_identity *image, const struct wire_identity *wanted)
{
    return image->outer_pid == wanted->outer_pid;
}

typedef bool relation(const struct wire_identity *, const struct wire_identity *);

static struct image *find_running(const struct lineage *lineage, relation *is_related,
                                  const struct wire_identity *identity)
{
    for (size_t i = lineage->running.count; i--;) {
        struct image *image = lineage->running.items[i];
        if (image->entry && is_related(&image->identity, identity))
            return image;
    }
    return NULL;
}

static const struct ended_image *find_ended(const struct lineage *lineage, relation *is_related,
                                            const struct wire_identity *identity)
{
    for (size_t age = 1; age <= lineage->history_count && age <= LINEAGE_HISTORY; age++) {
        const struct ended_image *ended =
            &lineage->history[(lineage->history_count - age) % LINEAGE_HISTORY];
        if (is_related(&ended->identity, identity))
            return ended;
    }
    return NULL;
}

static struct process_entry *find_parent(struct lineage *lineage,
                                         const struct wire_identity *identity)
{
    const struct ended_image *ended;
    if (identity->origin == WIRE_ORIGIN_EXEC &&
        (ended = find_ended(lineage, is_same_process, identity)) &&
        ended->entry->ending == PROFILE_ENDING_EXEC)
        return ended->entry;
    relation *is_parent = identity->origin == WIRE_ORIGIN_EXEC ? is_spawner : is_fork_parent;
    struct image *running = find_running(lineage, is_parent, identity);
    if (running) {
        running->keeps_row = true;
        return running->entry;
    }
    ended = find_ended(lineage, is_parent, identity);
    return ended ? ended->entry : lineage->root;
}

/* NULL if no program is expected under that pid. */
static struct process_entry *take_expected(struct lineage *lineage, uint32_t pid)
{
    for (size_t i = lineage->expected.count; i--;) {
        struct expected_program program = lineage->expected.items[i];
        if (program.pid == pid) {
            VEC_REMOVE(lineage->expected, i);
            return program.entry;
        }
    }
    return NULL;
}

/* The loader, run as a command, looks static too; but it is the program that then reports. */
static bool cannot_report(const struct process_entry *program)
{
    return program->verdict == EXEC_STATIC && strcmp(program->name, "ld.so") != 0 &&
           !text_starts_with(program->name, "ld-linux");
}

void lineage_begin(struct lineage *lineage, struct image *image, const char *command,
                   uint64_t time_ns)
{
    const struct wire_identity *identity = &image->identity;
    /* system and popen start their shells unannounced, so not every image is expected. */
    struct process_entry *expected =
        identity->origin == WIRE_ORIGIN_EXEC ? take_expected(lineage, identity->pid) : NULL;
    image->entry = process_table_begin(
        lineage->table, (struct process_entry){
                            .source = SOURCE_AGENT,
                            .pid = identity->outer_pid ? identity->outer_pid : identity->pid,
                            .is_forked = identity->origin == WIRE_ORIGIN_FORK,
                            .parent = expected && expected->parent ? expected->parent
                                                                   : find_parent(lineage, identity),
                            .start_ns = time_ns,
                            .name = xstrdup(image->name),
                            .command = xstrdup(command),
                            .tally = &image->tally,
                        });
    lineage->nameless_count--;
    const struct image *forker = identity->origin == WIRE_ORIGIN_FORK
                                     ? find_running(lineage, is_fork_parent, identity)
                                     : NULL;
    if (forker && forker != image)
        image_inherit(image, forker);
    if (!lineage->root)
        lineage->root = process_table_hold(lineage->table, image->entry);
    if (expected && cannot_report(expected))
        process_table_end(lineage->table, expected, 0, PROFILE_ENDING_EXEC);
    else if (expected)
        process_table_withdraw(lineage->table, expected, image->entry);
}

bool image_is_parents_work(const struct image *image)
{
    return image->identity.origin == WIRE_ORIGIN_FORK && image->ending == PROFILE_ENDING_EXEC &&
           !image->keeps_row && !image->tally.sites.count && image->cpu_ns <= BRIEF_CPU_NS;
}

void image_update_entry(struct image *image, struct residency residency)
{
    struct process_entry *entry = image->entry;
    if (!entry)
        return;
    bool is_heap_seen = !image->has_own_malloc || tally_run_level(&image->tally, SPACE_HEAP).peak;
    free(entry->allocator);
    entry->allocator = is_heap_seen ? xstrdup(image->allocator) : NULL;
    entry->has_linked_allocator = image->has_linked_allocator;
    entry->residency = residency;
    if (image->has_earlier_memory && image->identity.origin == WIRE_ORIGIN_LATE)
        entry->residency.earlier_frees = image->unknown_frees;
    entry->is_parents_work = image_is_parents_work(image);
    image->keeps_row = !entry->is_parents_work; /* a row that one profile has, later ones have */
}

void lineage_end(struct lineage *lineage, struct image *image, struct residency residency,
                 uint64_t time_ns)
{
    image_update_entry(image, residency);
    if (image->entry) {
        bool has_called_exec = image->ending == PROFILE_ENDING_EXEC;
        struct ended_image *ended = &lineage->history[lineage->history_count++ % LINEAGE_HISTORY];
        process_table_release(lineage->table, ended->entry);
        *ended =
            (struct ended_image){image->identity, process_table_hold(lineage->table, image->entry)};
        /* An exit's status goes to the process's parent. */
        process_table_end(lineage->table, image->entry, time_ns,
                          has_called_exec ? PROFILE_ENDING_EXEC : PROFILE_ENDING_UNKNOWN);
    }
    for (size_t i = lineage->running.count; i--;)
        if (lineage->running.items[i] == image)
            VEC_SWAP_REMOVE(lineage->running, i);
    image_free(image);
}

void lineage_expect(struct lineage *lineage, struct image *starter, const struct wire_exec *exec,
                    bool has_started, uint64_t time_ns)
{
    struct wire_identity wanted = {.pid = exec->pid};
    if (has_started && (find_running(lineage, is_same_program, &wanted) ||
                        find_ended(lineage, is_same_program, &wanted)))
        return;
    if (lineage->expected.count == MAX_EXPECTED_PROGRAMS) { /* the oldest will not report now */
        process_table_end(lineage->table, lineage->expected.items->entry, 0,
                          PROFILE_ENDING_UNKNOWN);
        VEC_REMOVE(lineage->expected, 0);
    }
    bool is_own_exec = starter && exec->pid == starter->identity.pid;
    struct process_entry entry = {
        .source = SOURCE_LAUNCHER,
        .pid = is_own_exec ? starter->entry->pid : exec->pid,
        .verdict = exec->verdict,
        .parent = starter ? starter->entry : NULL,
        .start_ns = time_ns,
        .name = xstrdup(basename(exec->path)),
        .command = xstrdup(exec->path),
    };
    if (starter && !is_own_exec)
        starter->keeps_row = true;
    VEC_PUSH(lineage->expected,
             (struct expected_program){exec->pid, process_table_begin(lineage->table, entry)});
}

void lineage_stop_expecting(struct lineage *lineage, const struct image *starter, uint32_t pid)
{
    struct process_entry *expected = starter->entry ? take_expected(lineage, pid) : NULL;
    if (expected)
        process_table_withdraw(lineage->table, expected, starter->entry);
}

void lineage_free(struct lineage *lineage)
{
    VEC_EACH (image, lineage->running)
        image_free(*image);
    for (size_t i = 0; i < LINEAGE_HISTORY; i++)
        process_table_release(lineage->table, lineage->history[i].entry);
    process_table_release(lineage->table, lineage->root);
    VEC_FREE(lineage->running);
    VEC_FREE(lineage->expected);
}
