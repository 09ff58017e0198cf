#include "record/wall/census.h"

#include "base/memory.h"
#include "record/system/clock.h"
#include "record/wall/look.h"
#include "unwind/kept_stack.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_SEPARATE_IMAGES = 1000,
    /* Threads that have been quiet for this many looks take turns, about so many in a round. In a
       crowd, one look is enough. */
    QUIET_LOOKS = 4,
    QUIET_PER_ROUND = 24,
};

void census_init(struct census *census, struct ledger *ledger, pid_t first_pid, number_list elders)
{
    *census = (struct census){&ledger->stacks,        &ledger->pauses,
                              ledger->settings,       first_pid,
                              ledger->clock.start_ns, .last_round_ns = ledger->clock.start_ns};
    census->frames = xreallocarray(NULL, UNWIND_MAX_DEPTH, sizeof *census->frames);
    stack_tree_init(&census->tree);
    VEC_EACH (pid, elders) /* their birth, known only to a tick, may not tell */
        if (*pid != first_pid)
            map_put(&census->known_pids, (uint64_t)*pid, true);
}

static bool read_living(struct thread_id id, struct thread_status *status)
{
    return thread_read_status(id, status) && status->state != 'Z' && status->state != 'X';
}

static uint64_t midway(uint64_t earliest, uint64_t latest)
{
    return earliest < latest ? earliest + (latest - earliest) / 2 : latest;
}

/* The kernel gives a thread's birth as a tick, of a hundredth of a second. */
struct tick {
    uint64_t start_ns, end_ns;
};

static struct tick tick_of_birth(const struct thread_status *status)
{
    struct timespec since_boot;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    uint64_t tick_ns = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK), now = monotonic_ns();
    uint64_t age = nanoseconds_of(since_boot) - status->start_ticks * tick_ns;
    uint64_t start_ns = age < now ? now - age : 0;
    return (struct tick){start_ns, start_ns + tick_ns};
}

/* One that is found blocked also stands for others like it that came and went between two rounds.
 * One that is running needs no more time than it is known to have had. */
static uint64_t estimate_birth(const struct census *census, const struct thread_status *status,
                               struct thread_times times)
{
    struct tick tick = tick_of_birth(status);
    uint64_t now = monotonic_ns(), counted = times.running_ns + times.runnable_ns;
    uint64_t latest = MIN(tick.end_ns, counted < now ? now - counted : 0);
    if (status->state == 'R')
        return latest;
    uint64_t earliest = tick.start_ns - MIN(tick.start_ns, (tick.end_ns - tick.start_ns) / 2);
    return MIN(latest, MAX(earliest, midway(census->last_round_ns, now)));
}

static uint64_t estimate_end(const struct census *census, uint64_t last_seen_ns)
{
    return census->is_ending ? monotonic_ns() : midway(last_seen_ns, monotonic_ns());
}

static uint32_t find_entry(struct census *census, struct census_entry entry)
{
    entry.is_group = census->entries.count >= MAX_SEPARATE_IMAGES;
    if (entry.is_group) {
        VEC_EACH (group, census->groups)
            if (strcmp(census->entries.items[*group].name, entry.name) == 0)
                return *group;
        VEC_PUSH(census->groups, (uint32_t)census->entries.count);
    }
    entry.command = procfs_command((pid_t)entry.pid);
    entry.image = image_create((struct wire_identity){0});
    return (uint32_t)VEC_PUSH(census->entries, entry);
}

static void begin_image(struct census *census, struct census_process *process,
                        const struct thread_status *status, struct census_entry entry)
{
    entry.pid = (uint32_t)process->pid;
    memcpy(entry.name, status->name, sizeof entry.name);
    process->entry = find_entry(census, entry);
    census->entries.items[process->entry].count++;
    census->entries.items[process->entry].running++;
    process->layout = status->layout;
    process->space = (struct address_space){.stacks = census->stacks, .pid = process->pid};
    process->space_read_ns = 0;
}

static void end_image(struct census *census, struct census_process *process, uint64_t time_ns,
                      enum profile_ending ending)
{
    struct census_entry *entry = &census->entries.items[process->entry];
    entry->running--;
    entry->end_ns = time_ns;
    entry->ending = ending;
    address_space_free(&process->space);
    if (entry->is_group)
        return;
    entry->tally = entry->image->tally;
    entry->image->tally = (struct tally){0};
    image_free(entry->image);
    entry->image = NULL;
}

static struct wire_thread describe(const struct census_thread *thread)
{
    struct wire_thread description = {.tid = thread->known_tid};
    memcpy(description.name, thread->name, sizeof description.name);
    return description;
}

static void begin_thread(struct census *census, struct census_process *process,
                         struct census_thread thread, const struct thread_status *status,
                         uint64_t time_ns)
{
    struct census_entry *entry = &census->entries.items[process->entry];
    memcpy(thread.name, status->name, sizeof thread.name);
    thread.known_tid = process->is_in_namespace && census->settings.cpu != PROFILE_CPU_PERF
                           ? thread_inner_tid((struct thread_id){process->pid, thread.tid})
                           : (uint32_t)thread.tid;
    struct wire_thread description = describe(&thread);
    thread.tally = image_begin_thread(entry->image, &description);
    if (thread.tally == entry->tracks.count)
        VEC_PUSH(entry->tracks, (struct track){0});
    look_note(&(struct look){census, process, &thread}, ACTIVITY_RUNNING, time_ns, 0);
    VEC_PUSH(process->threads, thread);
}

static void remove_thread(struct census *census, struct census_process *process, size_t index,
                          uint64_t time_ns)
{
    struct census_thread *thread = &process->threads.items[index];
    look_note(&(struct look){census, process, thread}, ACTIVITY_GONE, time_ns, 0);
    struct wire_thread description = describe(thread);
    image_end_thread(census->entries.items[process->entry].image, &description);
    VEC_SWAP_REMOVE(process->threads, index);
}

static void end_thread(struct census *census, struct census_process *process, size_t index,
                       uint64_t time_ns)
{
    struct census_thread *thread = &process->threads.items[index];
    look_back(&(struct look){census, process, thread}, time_ns);
    remove_thread(census, process, index, thread->account.until_ns);
}

/* Its time counts from `earliest` if it is older than that. */
static void add_thread(struct census *census, struct census_process *process, pid_t tid,
                       uint64_t earliest)
{
    struct thread_id id = {process->pid, tid};
    struct thread_status status;
    struct thread_times times;
    if (!read_living(id, &status) || !thread_read_times(id, &times)) {
        process->zombie_count++;
        return;
    }
    uint64_t birth = estimate_birth(census, &status, times);
    struct time_account account = {.until_ns =
                                       tid == census->first_pid ? earliest : MAX(birth, earliest)};
    if (tick_of_birth(&status).end_ns < earliest ||
        times.running_ns + times.runnable_ns > monotonic_ns() - earliest)
        account =
            (struct time_account){status.state == 'R' ? monotonic_ns() : earliest, .times = times};
    begin_thread(census, process, (struct census_thread){tid, .account = account}, &status,
                 account.until_ns);
}

static void list_threads(struct census *census, struct census_process *process, uint64_t earliest)
{
    number_list tids = procfs_threads(process->pid);
    struct map listed = {0};
    VEC_EACH (tid, tids)
        map_put(&listed, (uint64_t)*tid, true);
    for (size_t i = process->threads.count; i--;) {
        struct thread_id id = {process->pid, process->threads.items[i].tid};
        struct thread_times times;
        /* A listing may skip threads while others end. */
        if (!map_remove(&listed, (uint64_t)id.tid) &&
            !(tids.count && thread_read_times(id, &times)))
            end_thread(census, process, i, estimate_end(census, process->checked_ns));
    }
    process->zombie_count = 0;
    VEC_EACH (tid, tids)
        if (map_get(&listed, (uint64_t)*tid))
            add_thread(census, process, *tid, earliest);
    map_free(&listed);
    VEC_FREE(tids);
}

/* `parent` is NULL for the first process and for an orphan. */
static void add_process(struct census *census, pid_t pid, const struct census_process *parent)
{
    struct thread_id id = {pid, pid};
    struct thread_status status;
    if (map_get(&census->known_pids, (uint64_t)pid) || !thread_read_status(id, &status) ||
        (status.is_exiting && status.thread_count <= 1))
        return;
    map_put(&census->known_pids, (uint64_t)pid, true);
    struct tick birth = tick_of_birth(&status);
    if (birth.end_ns < census->start_ns && pid != census->first_pid)
        return; /* perf events do not follow it either */
    struct census_process *process = xmalloc(sizeof *process);
    *process =
        (struct census_process){pid, .is_in_namespace = thread_inner_tid(id) != (uint32_t)pid,
                                .checked_ns = monotonic_ns()};
    uint32_t adopter = census->entries.count ? 0 : PROFILE_NONE;
    begin_image(census, process, &status,
                (struct census_entry){
                    .parent = parent ? parent->entry : adopter,
                    .is_forked = parent && (!status.layout || status.layout == parent->layout),
                    .start_ns = MAX(birth.start_ns, census->start_ns)});
    list_threads(census, process, census->start_ns);
    VEC_PUSH(census->processes, process);
}

/* The one thread of a process carries its account over. Of several, any may be the one that is
 * left. */
static void follow_exec(struct census *census, struct census_process *process,
                        const struct thread_status *status)
{
    uint64_t time_ns = midway(process->checked_ns, monotonic_ns());
    struct census_thread last = process->threads.items[0];
    bool goes_on = process->threads.count == 1 && last.tid == process->pid;
    if (goes_on)
        remove_thread(census, process, 0, time_ns);
    while (process->threads.count)
        end_thread(census, process, 0, time_ns);
    end_image(census, process, time_ns, PROFILE_ENDING_EXEC);
    begin_image(census, process, status,
                (struct census_entry){.parent = process->entry, .start_ns = time_ns});
    if (goes_on)
        begin_thread(census, process,
                     (struct census_thread){last.tid, .account = last.account,
                                            .blocked_stack = last.blocked_stack,
                                            .unplaced_ns = last.unplaced_ns},
                     status, time_ns);
    else
        list_threads(census, process, time_ns);
}

static bool has_called_exec(const struct census *census, const struct census_process *process,
                            const struct thread_status *status)
{
    if (status->layout)
        return status->layout != process->layout;
    return process->threads.count == 1 && process->threads.items[0].tid == process->pid &&
           strcmp(status->name, census->entries.items[process->entry].name) != 0;
}

static void check_process(struct census *census, struct census_process *process)
{
    struct thread_status status;
    if (!process->threads.count) {
        list_threads(census, process, census->start_ns);
    } else if (!read_living((struct thread_id){process->pid, process->threads.items[0].tid},
                            &status)) {
        end_thread(census, process, 0, estimate_end(census, process->checked_ns));
        list_threads(census, process, census->start_ns);
    } else {
        if (has_called_exec(census, process, &status))
            follow_exec(census, process, &status);
        if (status.thread_count != process->threads.count + process->zombie_count)
            list_threads(census, process, census->start_ns);
    }
    if (process->threads.count)
        process->checked_ns = monotonic_ns();
}

static void find_children(struct census *census, const struct census_process *process, pid_t tid)
{
    number_list children = thread_read_children((struct thread_id){process->pid, tid});
    VEC_EACH (child, children)
        add_process(census, *child, process);
    VEC_FREE(children);
}

/* Orphans come to the recorder. Its other children are copies of itself, or older than the program.
 */
static void find_orphans(struct census *census)
{
    struct thread_id recorder = {getpid(), getpid()};
    number_list children = thread_read_children(recorder);
    VEC_EACH (child, children) {
        struct thread_status own, status;
        if (map_get(&census->known_pids, (uint64_t)*child) || !thread_read_status(recorder, &own) ||
            !thread_read_status((struct thread_id){*child, *child}, &status))
            continue;
        if (status.layout == own.layout || status.start_ticks < census->first_start_ticks)
            map_put(&census->known_pids, (uint64_t)*child, true);
        else
            add_process(census, *child, NULL);
    }
    VEC_FREE(children);
}

static bool is_due(const struct census *census, const struct census_process *process,
                   const struct census_thread *thread, size_t turns)
{
    return thread->quiet_looks < (turns > QUIET_LOOKS ? 1 : QUIET_LOOKS) ||
           thread->tid == census->first_pid || census->is_ending ||
           (census->rounds + (uint64_t)thread->tid) % turns == 0 ||
           latest_samples_has(census->stacks->latest_samples, (uint32_t)process->pid,
                              thread->known_tid);
}

/* Those from index `first` on. Returns whether one has run or ended. */
static bool look_at_threads(struct census *census, struct census_process *process, size_t first,
                            size_t turns)
{
    bool has_changed = false;
    for (size_t i = process->threads.count; i-- > first;) {
        struct census_thread *thread = &process->threads.items[i];
        if (!is_due(census, process, thread, turns))
            continue;
        if (!look_at_thread(&(struct look){census, process, thread}))
            end_thread(census, process, i, estimate_end(census, thread->account.until_ns));
        else if (thread->quiet_looks)
            continue;
        else if (census->settings.follows_children)
            find_children(census, process, thread->tid);
        has_changed = true;
    }
    return has_changed;
}

/* Returns whether anything has happened in it. */
static bool visit(struct census *census, struct census_process *process, size_t turns)
{
    if (process->threads.count == 1 && !is_due(census, process, process->threads.items, turns))
        return false;
    check_process(census, process);
    size_t before = process->threads.count;
    bool has_changed = look_at_threads(census, process, 0, turns);
    size_t left = process->threads.count;
    if (left < before) { /* as many new ones would have left the count as it was */
        list_threads(census, process, census->start_ns);
        look_at_threads(census, process, left, turns);
    }
    return has_changed || !process->threads.count;
}

static void free_process(struct census_process *process)
{
    VEC_FREE(process->threads);
    free(process);
}

void census_round(struct census *census)
{
    uint64_t began_ns = monotonic_ns();
    bool has_changed = !census->rounds++;
    if (has_changed) {
        census->first_start_ticks = procfs_start_ticks(census->first_pid);
        census->lacks_times = !thread_times_exist();
        census->lacks_children = census->settings.follows_children && !thread_children_exist();
        if (!census->lacks_times)
            add_process(census, census->first_pid, NULL);
    }
    size_t threads = 0;
    VEC_EACH (process, census->processes)
        threads += (*process)->threads.count;
    for (size_t i = 0; i < census->processes.count;) {
        struct census_process *process = census->processes.items[i];
        has_changed |= visit(census, process, 1 + threads / QUIET_PER_ROUND);
        if (process->threads.count) {
            i++;
            continue;
        }
        end_image(census, process, estimate_end(census, process->checked_ns),
                  PROFILE_ENDING_UNKNOWN);
        map_remove(&census->known_pids, (uint64_t)process->pid);
        free_process(process);
        VEC_SWAP_REMOVE(census->processes, i);
    }
    if (has_changed && census->settings.follows_children && !census->lacks_times)
        find_orphans(census);
    census->last_round_ns = began_ns;
}

void census_settle(struct census *census, uint64_t now_ns)
{
    VEC_EACH (process, census->processes)
        VEC_EACH (thread, (*process)->threads)
            if (thread->account.is_blocked || census->is_ending)
                look_back(&(struct look){census, *process, thread}, now_ns);
}

void census_free(struct census *census)
{
    VEC_EACH (process, census->processes) {
        address_space_free(&(*process)->space);
        free_process(*process);
    }
    VEC_EACH (entry, census->entries) {
        VEC_EACH (track, entry->tracks)
            VEC_FREE(track->stops);
        VEC_FREE(entry->tracks);
        if (entry->image)
            image_free(entry->image);
        tally_free(&entry->tally);
        free(entry->command);
    }
    VEC_FREE(census->processes);
    VEC_FREE(census->entries);
    VEC_FREE(census->groups);
    map_free(&census->known_pids);
    stack_tree_free(&census->tree);
    code_files_free(&census->files);
    free(census->frames);
}
