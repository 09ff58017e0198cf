#include "record/record.h"

#include "base/memory.h"
#include "base/output_file.h"
#include "profile/file.h"
#include "record/checkpoint.h"
#include "record/program/supervisor.h"
#include "record/system/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_OWN_FAILURE = 125, INTERRUPT_POLL_NS = 100000000, MAX_NAME_IN_PATH = 200 };

static bool is_same_file(int descriptor, const struct stat *file)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* Or the recorder's own files would get these numbers, and its messages would go into them. The
 * program still finds them closed. */
static void fill_closed_streams(void)
{
    int null;
    do
        null = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (null >= 0 && null <= STDERR_FILENO);
    close(null);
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

/* There is a descriptor for each running process. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void add_ending(struct snapshot *snapshot, const struct supervisor *supervisor)
{
    struct profile *profile = &snapshot->profile;
    int status = supervisor->wait_status;
    profile->ending = WIFSIGNALED(status) ? PROFILE_ENDING_SIGNAL : PROFILE_ENDING_EXIT;
    profile->status = (uint32_t)(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    profile->cpu_ns = supervisor->cpu_ns;
    if (supervisor->left_descendants)
        profile_warn(profile,
                     "Some processes were still running when the recording ended. What they "
                     "held counts as live, not as leaked, and their CPU time is left out.");
    if (snapshot->command_process == PROFILE_NONE)
        return;

    struct profile_process *process = &profile->processes.items[snapshot->command_process];
    process->ending = profile->ending;
    process->status = profile->status;
    process->end_ns = process->allocator ? process->end_ns : profile->duration_ns;
    /* An image that is killed was last measured a moment before. The kernel's figure is final. */
    if (profile->processes.count == 1 && supervisor->program_max_rss > process->max_rss_bytes)
        process->max_rss_bytes = supervisor->program_max_rss;
}

static void finish(const struct record_options *options, struct supervisor *supervisor,
                   struct collector *collector, struct recording *recording)
{
    struct snapshot snapshot;
    options->on_finishing("adding up");
    collector_finish(collector, &snapshot);
    add_ending(&snapshot, supervisor);

    options->on_finishing("reading symbols (Ctrl-C skips the rest)");
    struct namer *namer = collector_namer(collector);
    supervisor_is_interrupted(supervisor); /* forgets those that were meant for the program */
    while (!namer_wait(namer, snapshot.location_count, INTERRUPT_POLL_NS) &&
           !supervisor_is_interrupted(supervisor))
        ;
    snapshot_complete(&snapshot, namer, options->command);
    collector_free(collector);
    recording->profile = snapshot.profile;
}

static bool record_on(const struct record_options *options, const char *agent_path,
                      struct supervisor *supervisor, struct recording *recording,
                      struct error *error)
{
    struct clock clock;
    struct channel channel;
    struct wire_exec started;
    clock_start(&clock);
    if (!channel_open(&channel, clock.kind, options->settings.follows_children, error))
        return false;
    channel.control->records_heap = options->settings.heap;
    channel.control->timer_hz =
        options->settings.cpu == PROFILE_CPU_TIMER ? options->settings.hz : 0;
    channel_seal(&channel);
    if (!launch_program(options->command, agent_path, &channel.ticket, &supervisor->inherited,
                        &started, &recording->status, error)) {
        channel_close(&channel);
        return false;
    }
    recording->path = options->output ? xstrdup(options->output)
                                      : xasprintf("%.*s.%u.cairn", MAX_NAME_IN_PATH,
                                                  basename(options->command[0]), started.pid);
    bool can_rewrite = leave_streams_to_program(recording->path);
    raise_descriptor_limit();

    struct collector *collector =
        collector_start(&channel, &clock, &options->settings, agent_path, &started);
    struct checkpoints checkpoints = {collector, options->command, recording->path,
                                      .interval_ns = can_rewrite ? options->checkpoint_ns : 0};
    checkpoints_start(&checkpoints);
    supervisor_run(supervisor, &channel, (pid_t)started.pid, options->settings.follows_children,
                   options->on_waiting);
    checkpoints_stop(&checkpoints);
    finish(options, supervisor, collector, recording);
    channel_close(&channel);

    options->on_finishing("writing the profile");
    struct profile *profile = &recording->profile;
    if (profile_write(profile, recording->path, error)) {
        recording->status =
            (int)profile->status + (profile->ending == PROFILE_ENDING_SIGNAL ? 128 : 0);
        return true;
    }
    profile_free(profile);
    free(recording->path);
    return false;
}

bool record_run(const struct record_options *options, struct recording *recording,
                struct error *error)
{
    *recording = (struct recording){.status = STATUS_OWN_FAILURE};
    if (!(options->output ? output_file_check(options->output, error)
                          : output_file_check_folder(".", error)))
        return false;
    fill_closed_streams();
    char *agent_path = launch_find_agent(error);
    if (!agent_path)
        return false;

    char *const *last = options->command;
    while (last[1])
        last++;
    struct supervisor supervisor;
    bool succeeded = supervisor_prepare(&supervisor, *last, error) &&
                     record_on(options, agent_path, &supervisor, recording, error);
    supervisor_close(&supervisor);
    free(agent_path);
    return succeeded;
}
