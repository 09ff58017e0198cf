#include "record/session.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "base/output_file.h"
#include "base/profile_path.h"
#include "base/thread.h"
#include "profile/file.h"
#include "record/program/launch.h"
#include "record/system/limits.h"
#include "record/system/procfs.h"
#include "record/system/signals.h"
#include "record/system/thread_state.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* For fewer rows, clearing huge pages takes longer than the faults that they save. */
enum { BULK_ROWS = 20000 };

enum { INTERRUPT_POLL_NS = 100000000 };

static bool is_same_file(int descriptor, const struct stat *file)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* Lets the other end of a pipe see the program close it. Returns whether the output is an ordinary
 * file, which can be written more than once. */
static bool leave_streams_to_program(const char *output)
{
    struct stat file;
    bool exists = stat(output, &file) == 0, is_stream = exists && !S_ISREG(file.st_mode);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    number_list descriptors = procfs_descriptors();
    VEC_EACH (descriptor, descriptors) {
        bool is_inherited = fcntl(*descriptor, F_GETFD) == 0; /* the recorder's close on exec */
        if (exists && is_same_file(*descriptor, &file))
            is_stream = true;
        else if (is_inherited && null >= 0 && *descriptor != STDERR_FILENO)
            dup2(null, *descriptor);
    }
    VEC_FREE(descriptors);
    close(null);
    return !is_stream;
}

static bool open_samples(struct session *session, struct error *error)
{
    const struct record_options *options = session->options;
    enum perf_scope scope = options->pid ? PERF_SCOPE_PROCESS : PERF_SCOPE_CHILD;
    if (options->whole_system)
        scope = PERF_SCOPE_SYSTEM;
    if (!options->command[0])
        limits_raise_descriptors(); /* with no program to inherit it */
    if (session->settings.cpu != PROFILE_CPU_PERF ||
        perf_events_open(&session->events, scope, (pid_t)options->pid, session->settings.hz, error))
        return true;
    if (!options->may_use_timers)
        return false;
    *error = (struct error){0};
    session->settings.cpu = PROFILE_CPU_TIMER;
    return true;
}

bool session_open(struct session *session, const struct record_options *options,
                  struct error *error)
{
    *session = (struct session){
        options, options->settings, .channel = {.file = -1, .listener = -1},
        .ongoing = {.command = options->command, .on_trouble = options->on_trouble}};
    return (options->output ? output_file_check(options->output, error)
                            : output_file_check_folder(".", error)) &&
           options->companion.open(options->companion.context, options, error) &&
           open_samples(session, error);
}

bool session_listen(struct session *session, uint32_t subject, struct error *error)
{
    const struct record_settings *settings = &session->settings;
    if (settings_need_agent(settings) && !(session->agent_path = launch_find_agent(error)))
        return false;
    session->elders = thread_read_children((struct thread_id){getpid(), getpid()});
    clock_start(&session->clock);
    if (!channel_open(&session->channel, session->clock.kind, settings->follows_children, error))
        return false;
    session->channel.control->records_heap = settings->heap;
    session->channel.control->sample_bytes = settings->sample_bytes;
    session->channel.control->sample_seed = settings->sample_seed;
    session->channel.control->timer_hz = settings->cpu == PROFILE_CPU_TIMER ? settings->hz : 0;
    channel_seal(&session->channel);
    session->control = control_open(subject, error);
    return session->control;
}

void session_begin(struct session *session, const struct wire_exec *program, const char *name,
                   uint32_t pid)
{
    const struct record_options *options = session->options;
    session->ongoing.name = name;
    session->ongoing.start_ns = session->clock.start_ns;
    session->ongoing.pid = pid ? pid : (uint32_t)getpid();
    session->path = options->output ? xstrdup(options->output)
                                    : profile_path_unused(name, session->ongoing.pid, "");
    session->is_ordinary_file = leave_streams_to_program(session->path);
    limits_raise_descriptors();
    session->asked = (struct asked_snapshots){
        &session->ongoing, .final_path = session->is_ordinary_file ? session->path : NULL};
    session->ongoing.collector = collector_start(&(struct collector_inputs){
        session->clock, session->settings, &session->channel, session->agent_path, program,
        session->settings.cpu == PROFILE_CPU_PERF ? &session->events : NULL, pid,
        .server = {asked_snapshots_serve, &session->asked}, session->elders});
    session->checkpoints = (struct checkpoints){&session->ongoing, .path = session->path};
    checkpoints_start(&session->checkpoints,
                      session->is_ordinary_file ? options->checkpoint_ns : 0);
    options->companion.begin(options->companion.context, &session->ongoing, session->path);
    control_start(session->control, &session->ongoing, session->settings.follows_children);
}

uint64_t session_deadline(const struct session *session)
{
    return session->options->duration_ns ? session->clock.start_ns + session->options->duration_ns
                                         : 0;
}

void session_end(struct session *session, uint64_t kernel_cpu_ns, struct snapshot *snapshot)
{
    session->options->on_finishing("adding up");
    perf_events_stop(&session->events);
    control_close(&session->control);
    session->options->companion.stop(session->options->companion.context);
    ticker_stop(&session->checkpoints.ticker);
    collector_finish(session->ongoing.collector, kernel_cpu_ns, snapshot);
    asked_snapshots_finish(&session->asked, &snapshot->profile);
}

static void *describe(void *argument)
{
    struct session *session = argument;
    session->description = session->options->describe(session->saved, session->path);
    return NULL;
}

static bool write_and_describe(struct session *session, const struct profile *profile,
                               struct error *error)
{
    if (!session->options->describe)
        return profile_write(profile, session->path, error);
    session->saved = profile;
    struct errand describing = errand_begin("cairn-summary", describe, session);
    bool is_written = profile_write(profile, session->path, error);
    errand_end(describing);
    return is_written;
}

bool session_save(struct session *session, struct snapshot *snapshot, struct error *error)
{
    const struct record_options *options = session->options;
    options->on_finishing("reading symbols (Ctrl-C skips the rest)");
    struct namer *namer = collector_namer(session->ongoing.collector);
    signal_take(SIGINT, 0); /* one from before now was meant for the program */
    while (!namer_wait(namer, snapshot->location_count, INTERRUPT_POLL_NS) &&
           !signal_take(SIGINT, 0))
        ;
    ongoing_complete(&session->ongoing, snapshot);

    options->on_finishing("writing the profile");
    if (!session->is_ordinary_file) { /* a FIFO may never get a reader */
        sigset_t endings = SIGNAL_SET(SIGINT, SIGTERM);
        while (sigtimedwait(&endings, NULL, &(struct timespec){0}) > 0)
            ;
        pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
    }
    if (snapshot->profile.rows.count > BULK_ROWS)
        bulk_memory_begin();
    /* First, so that the whole profile is the newest file, which commands read by default. */
    options->companion.finish(options->companion.context, &snapshot->profile);
    bool is_written = write_and_describe(session, &snapshot->profile, error);
    collector_free(session->ongoing.collector);
    options->on_finishing(NULL);
    return is_written;
}

void session_close(struct session *session)
{
    control_close(&session->control);
    perf_events_close(&session->events);
    channel_close(&session->channel);
    VEC_FREE(session->elders);
    free(session->agent_path);
    free(session->path);
    free(session->description);
}
