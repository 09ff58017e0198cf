#include "gperftools/recorder/heap_run.h"

#include "base/memory.h"
#include "base/text.h"
#include "gperftools/recorder/files.h"
#include "gperftools/recorder/trim.h"
#include "os/output_file.h"
#include "os/thread.h"
#include "record/session/rescue.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#define SECOND_NS 1000000000u

static char *dump_path(const char *prefix, unsigned number)
{
    return xasprintf("%s.%04u.heap", prefix, number);
}

static void remove_old_dumps(const char *prefix)
{
    const char *name = basename(prefix);
    char *folder = xasprintf("%.*s", (int)(name - prefix), prefix);
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_starts_with(entry->d_name, name) || entry->d_name[strlen(name)] != '.')
            continue;
        const char *number = entry->d_name + strlen(name) + 1;
        size_t digits = strspn(number, "0123456789");
        char *path = xasprintf("%s%s", folder, entry->d_name);
        if (digits >= 4 && strcmp(number + digits, ".heap") == 0)
            files_remove(path);
        free(path);
    }
    if (listing)
        closedir(listing);
    free(folder);
}

static struct profile complete(const struct heap_run *run, struct snapshot *snapshot,
                               uint64_t patience_ns)
{
    recording_complete(&run->capture->session.recording, snapshot, patience_ns);
    struct profile profile = snapshot->profile;
    trim_to_heap(&profile);
    files_add_notes(&profile, FILE_OF_HEAP, run->capture->target->mailbox->notes);
    return profile;
}

/* With the lock held. */
static bool write_dump(struct heap_run *run, struct snapshot *snapshot, enum profile_ending ending,
                       struct error *error)
{
    struct profile profile = complete(run, snapshot, CAPTURE_PATIENCE_NS);
    profile.ending = ending;
    char *path = dump_path(run->prefix, ++run->capture->target->mailbox->dumps);
    bool is_written = files_write(&profile, FILE_OF_HEAP, path, error);
    if (!is_written && ending != PROFILE_ENDING_RUNNING) /* the last dump */
        free(rescue_profile(&profile, error));
    run->live_bytes = column_sum(&profile, METRIC_LEAKED);
    free(path);
    profile_free(&profile);
    return is_written && capture_is_whole(run->capture, error);
}

/* With the lock held. It frees the reason. The library prints the line for the dumps it asks for.
 */
static void write_unasked(struct heap_run *run, struct snapshot *snapshot, char *reason)
{
    if (write_dump(run, snapshot, PROFILE_ENDING_RUNNING, &run->failure)) {
        char *path = dump_path(run->given_prefix, run->capture->target->mailbox->dumps);
        char *line = xasprintf("Dumping heap profile to %s (%s)", path, reason);
        program_stderr_say(&run->messages, line);
        free(line);
        free(path);
    }
    free(reason);
}

static void *write_triggered(void *argument)
{
    struct heap_run *run = argument;
    write_unasked(run, &run->triggered, run->reason);
    sem_post(&run->lock);
    return NULL;
}

static uint64_t limit_after(uint64_t figure, uint64_t interval)
{
    return interval && interval < UINT64_MAX - figure ? figure + interval : UINT64_MAX;
}

/* As in gperftools, a dump for any of the three starts all of them afresh. */
static void set_limits(struct heap_run *run, struct heap_figures figures)
{
    run->highest_live = figures.live > run->highest_live ? figures.live : run->highest_live;
    run->trigger.limits =
        (struct heap_figures){limit_after(figures.allocated, run->intervals.allocated_bytes),
                              limit_after(figures.freed, run->intervals.freed_bytes),
                              limit_after(run->highest_live + 1, run->intervals.in_use_bytes)};
}

/* As gperftools words it. */
static char *describe_limit(struct heap_figures figures, struct heap_figures limits)
{
    bool by_allocation = figures.allocated >= limits.allocated;
    if (!by_allocation && figures.freed < limits.freed)
        return xasprintf("%" PRIu64 " MB currently in use", figures.live >> 20);
    return xasprintf("%" PRIu64 " MB %s cumulatively, %" PRIu64 " MB currently in use",
                     (by_allocation ? figures.allocated : figures.freed) >> 20,
                     by_allocation ? "allocated" : "freed", figures.live >> 20);
}

/* On the draining thread, which waits only while the dump before is still being written. */
static void pass_limit(struct trigger *trigger, struct heap_figures figures)
{
    struct heap_run *run = (struct heap_run *)trigger;
    struct heap_figures limits = trigger->limits;
    set_limits(run, figures);
    sem_wait(&run->lock);
    if (!run->capture ||
        !collector_snapshot_at_trigger(capture_collector(run->capture), &run->triggered)) {
        sem_post(&run->lock);
        return;
    }
    run->reason = describe_limit(figures, limits);
    pthread_t dumper;
    if (try_start_thread(&dumper, "cairn-dumper", write_triggered, run))
        write_triggered(run);
    else
        pthread_detach(dumper);
}

void heap_run_init(struct heap_run *run)
{
    *run = (struct heap_run){.trigger.reached = pass_limit};
    sem_init(&run->lock, 0, 1);
}

static void set_due_time(struct heap_run *run)
{
    uint64_t seconds = run->intervals.seconds;
    run->due_ns = seconds && seconds < UINT32_MAX ? monotonic_ns() + seconds * SECOND_NS : 0;
}

bool heap_run_start(struct heap_run *run, struct capture *agent, const struct mail_request *request,
                    struct error *error)
{
    char *first = dump_path(request->path, agent->target->mailbox->dumps + 1);
    bool is_writable = output_file_check(first, error);
    free(first);
    if (!is_writable ||
        (!capture_collector(agent) && !capture_open(agent, PROFILE_CPU_TIMER, request->hz, error)))
        return false;
    if (request->removes_old_dumps)
        remove_old_dumps(request->path);
    /* During a CPU profile on timers, the agent has gone on reporting since the last heap profile.
     */
    run->intervals = request->intervals;
    run->highest_live = 0;
    set_limits(run, (struct heap_figures){0});
    collector_begin_heap(capture_collector(agent), &run->trigger);
    sem_wait(&run->lock);
    run->capture = agent;
    run->prefix = xstrdup(request->path);
    run->given_prefix = run->prefix + strnlen(run->prefix, request->folder_size);
    run->messages =
        request->may_print ? program_stderr_find(agent->target) : (struct program_stderr){0};
    sem_post(&run->lock);
    set_due_time(run);
    return true;
}

void heap_run_catch_up(struct heap_run *run)
{
    if (!run->due_ns || monotonic_ns() < run->due_ns)
        return;
    struct snapshot snapshot;
    collector_snapshot(capture_collector(run->capture), &snapshot);
    sem_wait(&run->lock);
    write_unasked(run, &snapshot,
                  xasprintf("%" PRIu64 " sec since the last dump", run->intervals.seconds));
    sem_post(&run->lock);
    set_due_time(run);
}

static bool answer_with_dump(struct heap_run *run, struct snapshot *snapshot,
                             enum profile_ending ending, struct mail_answer *answer,
                             struct error *error)
{
    sem_wait(&run->lock);
    if (write_dump(run, snapshot, ending, error))
        *error = run->failure;
    run->failure = (struct error){0};
    answer->count = run->capture->target->mailbox->dumps;
    answer->bytes = run->live_bytes;
    sem_post(&run->lock);
    return !*error->message;
}

bool heap_run_dump(struct heap_run *run, struct mail_answer *answer, struct error *error)
{
    struct snapshot snapshot;
    collector_snapshot(capture_collector(run->capture), &snapshot);
    return answer_with_dump(run, &snapshot, PROFILE_ENDING_RUNNING, answer, error);
}

static void end(struct heap_run *run)
{
    sem_wait(&run->lock);
    free(run->prefix);
    free(run->text);
    run->capture = NULL;
    run->prefix = run->text = NULL;
    run->due_ns = run->text_size = 0;
    sem_post(&run->lock);
}

bool heap_run_finish(struct heap_run *run, struct mail_answer *answer, struct error *error)
{
    struct snapshot snapshot;
    struct capture *capture = run->capture;
    capture_finish(capture, &snapshot);
    bool is_written = answer_with_dump(run, &snapshot, PROFILE_ENDING_UNKNOWN, answer, error);
    end(run);
    capture_free(capture);
    return is_written;
}

static bool print_text(struct heap_run *run, struct error *error)
{
    struct snapshot snapshot;
    collector_snapshot(capture_collector(run->capture), &snapshot);
    struct profile profile = complete(run, &snapshot, 0); /* the text has no names */
    free(run->text);
    FILE *stream = check_allocation(open_memstream(&run->text, &run->text_size));
    bool is_printed = files_print(&profile, FILE_OF_HEAP, stream, error);
    fclose(stream);
    profile_free(&profile);
    return is_printed;
}

bool heap_run_read(struct heap_run *run, uint64_t offset, struct mail_answer *answer,
                   struct error *error)
{
    if (!offset && !print_text(run, error))
        return false;
    if (offset >= run->text_size)
        return FAIL(error, "the heap profile has no such part");
    size_t rest = run->text_size - offset;
    memcpy(answer->text, run->text + offset,
           rest < sizeof answer->text ? rest : sizeof answer->text);
    answer->count = run->text_size;
    return true;
}

bool heap_run_stop(struct heap_run *run, struct error *error)
{
    /* This follows every event so far, and the dumps that those call for. */
    collector_begin_heap(capture_collector(run->capture), NULL);
    end(run);
    *error = run->failure;
    run->failure = (struct error){0};
    return !*error->message;
}
