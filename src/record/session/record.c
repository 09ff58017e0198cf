#include "record/session/record.h"

#include "base/memory.h"
#include "os/output_file.h"
#include "os/procfs.h"
#include "os/signals.h"
#include "os/thread.h"
#include "os/time.h"
#include "record/collector/asked_snapshots.h"
#include "record/session/output.h"
#include "record/session/resources.h"
#include "record/session/session.h"
#include "record/target/attach.h"
#include "record/target/in_place.h"
#include "record/target/supervisor.h"
#include "wire/call_probe.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEFT_RUNNING                                                                              \
    "Some processes were still running when the recording ended. What they held counts as live, " \
    "not as leaked"

/* A session, with what the command adds to it. */
struct run {
    const struct record_options *options;
    struct record_result *result;
    struct session session;
    char *agent_path; /* NULL if no agent is needed */
    struct attacher attacher;
    struct control *control;
    struct output output;
    struct asked_snapshots asked;
    struct supervisor *supervisor; /* if the program is a descendant */
};

static struct run *current_run; /* while give_up is the last resort */

/* The process is about to end, which frees it in a fraction of the time. */
static volatile struct profile saved_profile;

/* This comes before the recording's clock starts, as it may have to wait for a safe point. */
static bool load_agent(struct run *run, struct error *error)
{
    const struct record_settings *settings = &run->options->settings;
    return !settings->attached_pid || !settings_need_agent(settings) ||
           ((run->agent_path = launch_find_agent(error)) &&
            attach_load(&run->attacher, run->agent_path, settings, error));
}

static bool open_run(struct run *run, struct error *error)
{
    const struct record_options *options = run->options;
    enum perf_scope scope = options->pid ? PERF_SCOPE_PROCESS : PERF_SCOPE_CHILD;
    return (options->output ? output_file_check(options->output, error)
                            : output_file_check_folder(".", error)) &&
           options->extension.open(options->extension.context, options, error) &&
           load_agent(run, error) &&
           session_open(&run->session, options->settings,
                        options->whole_system ? PERF_SCOPE_SYSTEM : scope, options->pid,
                        options->may_use_timers, error);
}

/* `target` is the process by which other commands find a recorder that is not its ancestor. */
static bool listen_run(struct run *run, uint32_t target, struct error *error)
{
    const struct record_settings *settings = &run->session.settings;
    return (!settings_need_agent(settings) || run->agent_path ||
            (run->agent_path = launch_find_agent(error))) &&
           session_listen(&run->session, settings->follows_children, error) &&
           (run->control = control_open(target, error));
}

static bool reserve_run(void *context, struct error *error)
{
    enum { OPTIONAL_THREADS = 2 }; /* for checkpoints and control */
    struct run *run = context;
    if (!session_reserve(&run->session, run->options->extension.thread_count, OPTIONAL_THREADS,
                         error))
        return false;
    if (run->session.lacks_threads) {
        control_close(&run->control);
        run->options->on_trouble(
            "`ulimit -u` or a container leaves few threads, so this recording has no wall time or "
            "checkpoints, and `cairn snapshot` cannot reach it");
    }
    return true;
}

static pid_t fork_run(void *context)
{
    struct run *run = context;
    return supervisor_fork(run->supervisor, &run->session.channel);
}

static void run_relay(void *context, void (*become)(void *), void *argument)
{
    const struct run *run = context;
    relay_run(&run->supervisor->relay_inputs, become, argument);
}

/* For when even the headroom was not enough. The thread that ran out cannot go on, and may hold any
 * lock. The front stays with the program to its end. */
static void give_up(void)
{
    struct run *run = current_run;
    channel_abandon(&run->session.channel);
    dprintf(STDERR_FILENO,
            "cairn: the recorder ran out of memory, and %s %s; raise `ulimit -v` and `ulimit -d`\n",
            run->output.is_saved ? "could only save" : "could save no more than checkpoints to",
            run->output.path);
    if (run->supervisor) {
        run->supervisor->job->is_saved = run->output.is_saved;
        run->supervisor->job->has_given_up = true;
    }
    _exit(STATUS_OWN_FAILURE);
}

/* `program` is what was given the agent. `name` and `pid` are those of the first process, or for
 * the whole system "system" and 0. Returns when to stop (CLOCK_MONOTONIC), or 0. */
static uint64_t begin_run(struct run *run, char *const *command, const struct wire_exec *program,
                          const char *name, uint32_t pid)
{
    const struct record_options *options = run->options;
    struct recording *recording = &run->session.recording;
    recording->command = command;
    recording->name = name;
    recording->pid = pid ? pid : (uint32_t)getpid();
    recording->on_trouble = options->on_trouble;
    output_open(&run->output, options, recording);
    current_run = run;
    memory_last_resort = give_up;
    run->asked = (struct asked_snapshots){
        recording, .final_path = run->output.is_ordinary_file ? run->output.path : NULL};
    session_begin(&run->session,
                  (struct collector_inputs){.program = run->agent_path ? program : NULL,
                                            .pid = pid,
                                            .server = {asked_snapshots_serve, &run->asked},
                                            .adopts_orphans = run->supervisor});
    if (!run->session.lacks_threads)
        output_start_checkpoints(&run->output);
    options->extension.begin(options->extension.context, recording, run->output.path);
    if (run->control)
        control_start(run->control, recording, options->settings.follows_children);
    threads_reserve(0);
    return options->duration_ns ? recording->start_ns + options->duration_ns : 0;
}

static void end_run(struct run *run, uint64_t kernel_cpu_ns, struct snapshot *snapshot)
{
    run->options->on_finishing("adding up");
    perf_events_stop(&run->session.events);
    control_close(&run->control);
    run->options->extension.stop(run->options->extension.context);
    ticker_stop(&run->output.checkpoints);
    session_end(&run->session, kernel_cpu_ns, snapshot);
    asked_snapshots_finish(&run->asked, &snapshot->profile);
}

static void add_status(struct snapshot *snapshot, int status)
{
    struct profile *profile = &snapshot->profile;
    profile->ending = WIFSIGNALED(status) ? PROFILE_ENDING_SIGNAL : PROFILE_ENDING_EXIT;
    profile->status = (uint32_t)(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    if (snapshot->command_process == PROFILE_NONE)
        return;
    struct profile_process *process = &profile->processes.items[snapshot->command_process];
    process->ending = profile->ending;
    process->status = profile->status;
    process->end_ns = process->allocator ? process->end_ns : profile->duration_ns;
}

static void add_ending(struct snapshot *snapshot, const struct supervisor *supervisor)
{
    struct profile *profile = &snapshot->profile;
    add_status(snapshot, supervisor->job->wait_status);
    profile->cpu_ns = supervisor_cpu_ns(supervisor);
    if (supervisor->left_descendants)
        notes_add(&profile->notes, NOTE_CPU_MISSING,
                  LEFT_RUNNING ", and their CPU time is left out.");
    /* An image that is killed was last measured a moment before. The kernel's figure is final. */
    struct profile_process *only = profile->processes.items;
    if (snapshot->command_process != PROFILE_NONE && profile->processes.count == 1 &&
        supervisor_max_rss(supervisor) > only->max_rss_bytes)
        only->max_rss_bytes = supervisor_max_rss(supervisor);
}

static bool save(struct run *run, struct snapshot *snapshot, struct error *error)
{
    bool ran_out = collector_ran_out_of_memory(run->session.recording.collector);
    bool is_saved = output_save(&run->output, snapshot, error);
    session_close(&run->session);
    run->options->on_finishing(NULL);
    saved_profile = snapshot->profile;
    if (ran_out)
        run->options->on_trouble("the recorder ran out of memory, so the profile ends early; the "
                                 "program was not disturbed");
    run->result->path = run->output.is_saved ? xstrdup(run->output.path) : NULL;
    run->result->description = run->output.description;
    run->result->status = is_saved ? 0 : STATUS_OWN_FAILURE;
    return is_saved;
}

static bool record_program(struct run *run, struct supervisor *supervisor, struct error *error)
{
    const struct record_options *options = run->options;
    struct channel *channel = &run->session.channel;
    struct wire_exec started;
    if (!launch_program(options->command, run->agent_path, &channel->ticket, &supervisor->inherited,
                        (struct launch_steps){fork_run, run_relay, reserve_run, run}, &started,
                        &run->result->status, error))
        return false;
    struct shell_job *job = supervisor->job;
    job->program = (pid_t)started.pid;
    bool is_system = options->whole_system;
    uint64_t deadline_ns = begin_run(run, options->command, &started,
                                     is_system ? "system" : basename(options->command[0]),
                                     is_system ? 0 : started.pid);
    bool is_over = supervisor_run(supervisor, channel, options->settings.follows_children,
                                  deadline_ns, options->on_waiting);

    struct snapshot snapshot;
    end_run(run, is_over && !supervisor->left_descendants ? supervisor_cpu_ns(supervisor) : 0,
            &snapshot);
    if (is_over)
        add_ending(&snapshot, supervisor);
    else
        profile_set_running(&snapshot.profile);
    job->is_saved = save(run, &snapshot, error);
    if (!is_over)
        supervisor_run(supervisor, &(struct channel){.file = -1, .listener = -1}, false, 0,
                       options->on_waiting);
    memory_last_resort = NULL;
    run->result->status = job_status(job);
    run->result->signal = supervisor_ending_signal(supervisor, run->output.was_interrupted);
    return job->is_saved;
}

static bool launch_and_record(struct run *run, struct error *error)
{
    char *const *last = run->options->command;
    while (last[1])
        last++;
    struct supervisor supervisor;
    run->supervisor = &supervisor;
    bool succeeded = supervisor_prepare(&supervisor, *last, error) && open_run(run, error) &&
                     listen_run(run, (uint32_t)supervisor.job->front, error) &&
                     record_program(run, &supervisor, error);
    supervisor_close(&supervisor);
    run->supervisor = NULL;
    return succeeded;
}

static bool is_any_running(const struct profile *profile)
{
    VEC_EACH (process, profile->processes)
        if (process->ending == PROFILE_ENDING_RUNNING)
            return true;
    return false;
}

/* For a program that is not the recorder's descendant. */
static void add_foreign_ending(struct snapshot *snapshot, int pidfd, bool has_ended)
{
    int status;
    if (!has_ended)
        profile_set_running(&snapshot->profile);
    else if (attach_read_status(pidfd, &status))
        add_status(snapshot, status);
    if (has_ended && is_any_running(&snapshot->profile))
        notes_add(&snapshot->profile.notes, NOTE_LEFT_RUNNING, LEFT_RUNNING ".");
}

static bool record_in_place(struct run *run, struct error *error)
{
    char *const *command = run->options->command;
    struct channel *channel = &run->session.channel;
    struct in_place split;
    if (!open_run(run, error) || !in_place_split(&split, &run->session.events, error))
        return false;
    if (!split.is_recorder) {
        in_place_become(&split, command, &run->result->status, error);
        return false;
    }
    struct wire_exec program = {.pid = (uint32_t)split.program};
    if (!listen_run(run, program.pid, error) || !reserve_run(run, error))
        return false;
    launch_inspect(command[0], run->agent_path, &program);
    if (!in_place_release(&split, run->agent_path, &channel->ticket, &program))
        return false;
    uint64_t deadline_ns = begin_run(run, command, &program, basename(command[0]), program.pid);
    bool has_ended = attach_wait(split.pidfd, channel,
                                 run->options->settings.follows_children ? 0 : split.program,
                                 run->control, deadline_ns);
    struct snapshot snapshot;
    end_run(run, 0, &snapshot);
    add_foreign_ending(&snapshot, split.pidfd, has_ended);
    return save(run, &snapshot, error);
}

static bool record_system(struct run *run, struct error *error)
{
    attach_prepare();
    if (!open_run(run, error) || !listen_run(run, 0, error) || !reserve_run(run, error))
        return false;
    char *command[] = {"--system", NULL};
    uint64_t deadline_ns = begin_run(run, command, NULL, "system", 0);
    run->options->on_attached();
    attach_wait(-1, &run->session.channel, 0, run->control, deadline_ns);
    struct snapshot snapshot;
    end_run(run, 0, &snapshot);
    return save(run, &snapshot, error);
}

static bool record_running(struct run *run, char *const *command, const char *name, int pidfd,
                           struct error *error)
{
    const struct record_options *options = run->options;
    struct channel *channel = &run->session.channel;
    pid_t pid = (pid_t)options->pid;
    begin_run(run, command, NULL, name, options->pid);
    struct snapshot snapshot;
    if (run->attacher.pid &&
        !attach_join(&run->attacher, channel, &run->session.running, options->on_trouble, error)) {
        end_run(run, 0, &snapshot);
        options->on_finishing(NULL);
        profile_free(&snapshot.profile);
        return false;
    }
    options->on_attached();
    bool has_ended =
        !procfs_is_alive(pid) ||
        attach_wait(pidfd, channel, options->settings.follows_children ? 0 : pid, run->control,
                    options->duration_ns ? monotonic_ns() + options->duration_ns : 0);
    end_run(run, 0, &snapshot);
    attach_leave(&run->attacher, &snapshot.profile);
    add_foreign_ending(&snapshot, pidfd, has_ended);
    return save(run, &snapshot, error);
}

static bool attach_and_record(struct run *run, struct error *error)
{
    pid_t pid = (pid_t)run->options->pid;
    attach_prepare();
    if (!open_run(run, error) || !listen_run(run, (uint32_t)pid, error) || !reserve_run(run, error))
        return false;
    char name[16] = "process", **command = procfs_arguments(pid);
    procfs_thread_name(pid, pid, name);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    if (!command[0])
        command[0] = name;
    int pidfd = (int)SYSCALL_IF_ALLOWED(SYS_pidfd_open, pid, 0);
    bool succeeded = record_running(run, command, name, pidfd, error);
    close(pidfd);
    free((void *)command);
    return succeeded;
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

bool record_run(const struct record_options *options, struct record_result *result,
                struct error *error)
{
    *result = (struct record_result){.status = STATUS_OWN_FAILURE};
    fill_closed_streams();
    resources_prepare();
    struct run run = {options, result, .session.channel = {.file = -1, .listener = -1}};
    bool succeeded = options->in_place     ? record_in_place(&run, error)
                     : options->command[0] ? launch_and_record(&run, error)
                     : options->pid        ? attach_and_record(&run, error)
                                           : record_system(&run, error);
    memory_last_resort = NULL;
    current_run = NULL;
    threads_reserve(0);
    control_close(&run.control);
    session_close(&run.session);
    if (!attacher_finish(&run.attacher))
        options->on_trouble("a process came to no safe point at which to leave; Cairn's hooks stay "
                            "in it, and only pass its calls on");
    free(run.agent_path);
    free(run.output.path);
    return succeeded;
}
