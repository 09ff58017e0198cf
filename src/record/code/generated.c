#include "record/code/generated.h"

#include "base/memory.h"
#include "base/order.h"
#include "os/time.h"
#include "record/code/jit_process.h"
#include "symbol/jit/perf_map.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_PROCESSES = 4096, MAX_PLACES = 500000, MAX_INDEX_BYTES = 128 << 20 };
enum { PID_CHECK_NS = 100000000 };

struct process {
    struct jit_process jit;
    uint64_t checked_ns, updated_ns; /* when its pid and its dumps were last checked */
    bool is_replaced;                /* so the files with its pid are another's */
    bool has_names;
    VEC(uint32_t) places;
};

/* An address of one process, while one piece of code is known to be there. */
struct place {
    uint64_t address, first_ns, last_ns;
    uint32_t location;
};

struct place_name {
    string_id function, file;
    uint32_t line;
    bool is_doubtful; /* other functions have had its address, and cannot be told apart */
};

struct generated {
    _Atomic unsigned holders;
    pthread_mutex_t lock; /* taken before that of the stacks */
    struct jit_files files;
    VEC(struct process *) processes;
    VEC(struct place) places;
    struct map processes_by_pid, places_by_hash; /* the second plus one */
    bool is_over_limit;

    /* For the resolving thread alone. A name stays if its file goes. */
    VEC(struct place_name) names;
    struct string_table strings;
};

struct generated *generated_create(void)
{
    struct generated *generated = xmalloc(sizeof *generated);
    *generated = (struct generated){.holders = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    generated->files.spare_bytes = MAX_INDEX_BYTES;
    generated->files.spare_map_bytes = MAX_INDEX_BYTES / 4;
    generated->files.start_unix_ns = clock_read_ns(CLOCK_REALTIME);
    return generated;
}

struct generated *generated_hold(struct generated *generated)
{
    generated->holders++;
    return generated;
}

void generated_release(struct generated *generated)
{
    if (!generated || --generated->holders)
        return;
    VEC_EACH (process, generated->processes) {
        jit_process_free(&(*process)->jit);
        VEC_FREE((*process)->places);
        free(*process);
    }
    jit_files_free(&generated->files);
    VEC_FREE(generated->processes);
    VEC_FREE(generated->places);
    VEC_FREE(generated->names);
    map_free(&generated->processes_by_pid);
    map_free(&generated->places_by_hash);
    string_table_free(&generated->strings);
    free(generated);
}

/* NULL past the limit. */
static struct process *find_process(struct generated *generated, uint32_t pid, uint64_t time_ns)
{
    struct process *process = map_get_pointer(&generated->processes_by_pid, pid);
    if (process && time_ns > process->checked_ns + PID_CHECK_NS) {
        process->checked_ns = time_ns;
        process->is_replaced = process->is_replaced || jit_process_is_replaced(&process->jit);
        if (!process->is_replaced && process->jit.runtime == RUNTIME_OTHER)
            jit_process_read_runtime(&process->jit);
        if (!process->is_replaced)
            jit_process_follow_map(&process->jit, &generated->files);
    }
    if (!process || process->is_replaced) {
        generated->is_over_limit |= generated->processes.count == MAX_PROCESSES;
        if (!pid || generated->processes.count == MAX_PROCESSES)
            return NULL;
        process = xcalloc(1, sizeof *process);
        process->checked_ns = time_ns;
        jit_process_init(&process->jit, &generated->files, pid);
        jit_process_follow_map(&process->jit, &generated->files);
        VEC_PUSH(generated->processes, process);
        map_put(&generated->processes_by_pid, pid, (uintptr_t)process);
    }
    return process;
}

static void update_dumps(struct process *process, uint64_t needed_ns)
{
    if (!process->jit.dumps.count || needed_ns < process->updated_ns)
        return;
    process->updated_ns = UINT64_MAX;
    VEC_EACH (dump, process->jit.dumps) {
        uint64_t time_ns = jitdump_update(dump->index);
        process->updated_ns = MIN(time_ns, process->updated_ns);
    }
}

static struct place *find_place(struct stacks *stacks, struct process *process, uint64_t address,
                                uint64_t time_ns)
{
    struct generated *generated = stacks->generated;
    update_dumps(process, time_ns);
    uint64_t version = 0;
    VEC_EACH (dump, process->jit.dumps)
        version = hash_mix(version + jitdump_version(dump->index, address, time_ns));
    uint64_t hash = hash_mix(hash_mix((uintptr_t)process) ^ address) + version,
             number = map_get(&generated->places_by_hash, hash);
    if (number)
        return &generated->places.items[number - 1];

    size_t index = generated->places.count;
    generated->is_over_limit |= index == MAX_PLACES;
    if (index == MAX_PLACES)
        return NULL;
    VEC_PUSH(generated->places,
             (struct place){address, time_ns, time_ns,
                            stacks_location(stacks, PROFILE_NONE, LABEL_COUNT + index)});
    VEC_PUSH(process->places, (uint32_t)index);
    map_put(&generated->places_by_hash, hash, index + 1);
    return &generated->places.items[index];
}

uint32_t generated_location(struct stacks *stacks, uint32_t outer_pid, uint64_t address,
                            uint64_t time_ns)
{
    pthread_mutex_lock(&stacks->generated->lock);
    struct process *process = find_process(stacks->generated, outer_pid, time_ns);
    struct place *place = process ? find_place(stacks, process, address, time_ns) : NULL;
    if (place) {
        place->first_ns = MIN(time_ns, place->first_ns);
        place->last_ns = MAX(time_ns, place->last_ns);
    }
    uint32_t location =
        place ? place->location : stacks_location(stacks, PROFILE_NONE, LABEL_GENERATED);
    pthread_mutex_unlock(&stacks->generated->lock);
    return location;
}

void generated_add_dump(struct stacks *stacks, uint32_t outer_pid, const char *path)
{
    struct generated *generated = stacks->generated;
    pthread_mutex_lock(&generated->lock);
    struct process *process = find_process(generated, outer_pid, monotonic_ns());
    if (process) {
        jit_process_add_dump(&process->jit, &generated->files, path);
        process->updated_ns = 0;
    }
    pthread_mutex_unlock(&generated->lock);
}

bool generated_has_times(struct stacks *stacks, uint32_t outer_pid)
{
    pthread_mutex_lock(&stacks->generated->lock);
    const struct process *process =
        map_get_pointer(&stacks->generated->processes_by_pid, outer_pid);
    bool has_times = process && process->jit.dumps.count;
    pthread_mutex_unlock(&stacks->generated->lock);
    return has_times;
}

bool generated_pass_reuses(struct stacks *stacks, uint32_t outer_pid, uint64_t time_ns,
                           uint64_t *until_ns)
{
    bool has_passed = false;
    *until_ns = time_ns + PID_CHECK_NS;
    pthread_mutex_lock(&stacks->generated->lock);
    struct process *process = find_process(stacks->generated, outer_pid, time_ns);
    if (process && process->jit.dumps.count) {
        update_dumps(process, time_ns);
        *until_ns = process->updated_ns > time_ns ? process->updated_ns : time_ns + 1;
        VEC_EACH (dump, process->jit.dumps)
            has_passed |= jitdump_pass_reuses(dump->index, time_ns, until_ns);
    }
    pthread_mutex_unlock(&stacks->generated->lock);
    return has_passed;
}

/* Frees `name`. */
static struct place_name keep_name(struct generated *generated, struct jit_name name)
{
    struct place_name kept = {string_table_add(&generated->strings, name.function),
                              string_table_add(&generated->strings, name.file), name.line, false};
    jit_name_free(&name);
    return kept;
}

static bool name_from_dumps(struct generated *generated, const struct process *process,
                            uint32_t index)
{
    const struct place *place = &generated->places.items[index];
    struct jit_name first, last;
    VEC_EACH (dump, process->jit.dumps) {
        if (!jitdump_resolve(dump->index, place->address, place->first_ns, &first))
            continue;
        struct place_name name = keep_name(generated, first);
        /* A writer that buffers tells of a reuse too late. */
        name.is_doubtful = jitdump_version(dump->index, place->address, place->first_ns) !=
                               jitdump_version(dump->index, place->address, place->last_ns) &&
                           jitdump_resolve(dump->index, place->address, place->last_ns, &last) &&
                           keep_name(generated, last).function != name.function;
        generated->names.items[index] = name;
        return true;
    }
    return false;
}

struct wanted_place {
    uint64_t address;
    uint32_t index;
    bool is_named; /* by this reading of the map */
};

struct map_search {
    struct generated *generated;
    struct process *process;
    VEC(struct wanted_place) wanted; /* in order of address */
};

static int compare_wanted(const void *left, const void *right)
{
    const struct wanted_place *a = left, *b = right;
    return ORDER(a->address, b->address);
}

/* Later lines win. */
static void name_from_line(void *context, const struct perf_map_line *line)
{
    uint64_t start = line->start, end = line->end;
    struct map_search *search = context;
    search->process->has_names = true;
    struct wanted_place *place = search->wanted.items, *after = place + search->wanted.count;
    for (struct wanted_place *high = after; place < high;) {
        struct wanted_place *middle = place + (high - place) / 2;
        if (middle->address < start)
            place = middle + 1;
        else
            high = middle;
    }
    if (place == after || place->address >= end)
        return;
    struct place_name name = keep_name(search->generated, jit_name_parse(line->name));
    for (; place < after && place->address < end; place++) {
        struct place_name *old = &search->generated->names.items[place->index];
        name.is_doubtful = place->is_named && (old->is_doubtful || old->function != name.function);
        *old = name;
        place->is_named = true;
    }
}

/* Called with the lock held, which it drops often, so as not to hold up the recording. */
static void resolve_process(struct generated *generated, struct process *process)
{
    struct map_search search = {generated, .process = process};
    update_dumps(process, UINT64_MAX);
    for (size_t i = 0; i < process->places.count; i++) {
        uint32_t index = process->places.items[i];
        if (index >= generated->names.count)
            break;
        if (name_from_dumps(generated, process, index))
            process->has_names = true;
        else
            VEC_PUSH(search.wanted,
                     (struct wanted_place){generated->places.items[index].address, .index = index});
        pthread_mutex_unlock(&generated->lock);
        pthread_mutex_lock(&generated->lock);
    }
    if (!search.wanted.count)
        return;
    bool is_replaced = process->is_replaced;
    pthread_mutex_unlock(&generated->lock);
    int map = is_replaced || jit_process_is_replaced(&process->jit)
                  ? -1
                  : jit_process_open_map(&process->jit);
    if (map >= 0) {
        VEC_SORT(search.wanted, compare_wanted);
        perf_map_read(map, 0, UINT64_MAX, name_from_line, &search);
        close(map);
    }
    VEC_FREE(search.wanted);
    pthread_mutex_lock(&generated->lock);
}

static void warn_of_gaps(const struct generated *generated, struct profile *profile)
{
    size_t doubtful = 0;
    VEC_EACH (name, generated->names)
        doubtful += name->is_doubtful;
    if (doubtful)
        notes_add(&profile->notes, NOTE_NAMES_AMBIGUOUS,
                  "Some generated code may have the wrong name: several functions were at one "
                  "address in turn (addresses: %zu). Only a perf map or jitdump that is "
                  "written without delay tells them apart.",
                  doubtful);
    if (generated->is_over_limit || generated->files.is_over_limit || !generated->files.spare_bytes)
        notes_add(&profile->notes, NOTE_NAMES_MISSING,
                  "Some generated code has no name or an old one: there was more than "
                  "Cairn keeps track of. Record fewer processes, or for less time.");
}

void generated_resolve(struct generated *generated, struct profile *profile)
{
    struct runtime_findings findings[RUNTIMES] = {0};
    pthread_mutex_lock(&generated->lock);
    while (generated->names.count < generated->places.count)
        VEC_PUSH(generated->names, (struct place_name){0});
    for (size_t i = 0; i < generated->processes.count; i++) {
        struct process *process = generated->processes.items[i];
        resolve_process(generated, process);
        struct runtime_findings *found = &findings[process->jit.runtime];
        found->was_seen = true;
        found->lacks_names |= !process->has_names;
        found->lacks_stack_flag |= !process->jit.has_stack_flag;
    }
    warn_of_gaps(generated, profile);
    pthread_mutex_unlock(&generated->lock);
    runtime_add_notes(findings, profile);
}

struct symbol_frame generated_frame(struct generated *generated, uint64_t index)
{
    struct place_name name = generated->names.items[index];
    const char *function = string_table_get(&generated->strings, name.function);
    return (struct symbol_frame){*function ? function : PROFILE_GENERATED, function,
                                 string_table_get(&generated->strings, name.file), name.line};
}
