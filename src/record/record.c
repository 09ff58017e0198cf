#include "record/record.h"

#include "base/memory.h"
#include "record/program/bystander.h"
#include "record/program/in_place.h"
#include "record/program/supervisor.h"
#include "record/session.h"
#include "record/system/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_OWN_FAILURE = 125 };

#define LEFT_RUNNING                                                                              \
    "Some processes were still running when the recording ended. What they held counts as live, " \
    "not as leaked"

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
    add_status(snapshot, supervisor->wait_status);
    profile->cpu_ns = supervisor->cpu_ns;
    if (supervisor->left_descendants)
        profile_warn_of_gaps(profile, GAP_CPU, LEFT_RUNNING ", and their CPU time is left out.");
    /* An image that is killed was last measured a moment before. The kernel's figure is final. */
    struct profile_process *only = profile->processes.items;
    if (snapshot->command_process != PROFILE_NONE && profile->processes.count == 1 &&
        supervisor->program_max_rss > only->max_rss_bytes)
        only->max_rss_bytes = supervisor->program_max_rss;
}

static bool save(struct session *session, struct snapshot *snapshot, struct recording *recording,
                 struct error *error)
{
    bool is_saved = session_save(session, snapshot, error);
    profile_free(&snapshot->profile);
    if (!is_saved)
        return false;
    recording->description = session->description;
    session->description = NULL;
    recording->path = xstrdup(session->path);
    return true;
}

static bool record_program(struct session *session, struct supervisor *supervisor,
                           struct recording *recording, struct error *error)
{
    const struct record_options *options = session->options;
    struct wire_exec started;
    if (!launch_program(options->command, session->agent_path, &session->channel.ticket,
                        &supervisor->inherited, &started, &recording->status, error))
        return false;
    pid_t pid = (pid_t)started.pid;
    bool is_system = options->whole_system, follows_children = options->settings.follows_children;
    session_begin(session, &started, is_system ? "system" : basename(options->command[0]),
                  is_system ? 0 : started.pid);
    bool is_over = supervisor_run(supervisor, &session->channel, session->control, pid,
                                  follows_children, session_deadline(session), options->on_waiting);

    struct snapshot snapshot;
    session_end(session, is_over && !supervisor->left_descendants ? supervisor->cpu_ns : 0,
                &snapshot);
    if (is_over)
        add_ending(&snapshot, supervisor);
    else
        profile_set_running(&snapshot.profile);
    bool is_saved = save(session, &snapshot, recording, error);
    if (!supervisor->has_ended)
        supervisor_run(supervisor, &session->channel, session->control, pid, false, 0,
                       options->on_waiting);
    int status = supervisor->wait_status;
    if (is_saved)
        recording->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return is_saved;
}

static bool launch_and_record(const struct record_options *options, struct recording *recording,
                              struct error *error)
{
    char *const *last = options->command;
    while (last[1])
        last++;
    struct supervisor supervisor;
    bool succeeded = supervisor_prepare(&supervisor, *last, error);
    if (succeeded) {
        struct session session;
        succeeded = session_open(&session, options, error) && session_listen(&session, 0, error) &&
                    record_program(&session, &supervisor, recording, error);
        session_close(&session);
    }
    supervisor_close(&supervisor);
    return succeeded;
}

static bool is_any_running(const struct profile *profile)
{
    VEC_EACH (process, profile->processes)
        if (process->ending == PROFILE_ENDING_RUNNING)
            return true;
    return false;
}

static bool record_beside(struct session *session, const struct in_place *split,
                          struct recording *recording, struct error *error)
{
    char *const *command = session->options->command;
    struct wire_exec program = {.pid = (uint32_t)split->program};
    if (!session_listen(session, program.pid, error))
        return false;
    launch_inspect(command[0], session->agent_path, &program);
    if (!in_place_release(split, session->agent_path, &session->channel.ticket, &program))
        return false;
    session_begin(session, &program, basename(command[0]), program.pid);
    bool has_ended = bystander_wait(split->pidfd, &session->channel,
                                    session->settings.follows_children ? 0 : split->program,
                                    session->control, session_deadline(session));
    struct snapshot snapshot;
    session_end(session, 0, &snapshot);
    int status;
    if (!has_ended)
        profile_set_running(&snapshot.profile);
    else if (bystander_read_status(split->pidfd, &status))
        add_status(&snapshot, status);
    if (has_ended && is_any_running(&snapshot.profile))
        profile_warn(&snapshot.profile, LEFT_RUNNING ".");
    return save(session, &snapshot, recording, error);
}

static bool become_and_record(const struct record_options *options, struct recording *recording,
                              struct error *error)
{
    struct session session;
    struct in_place split;
    bool succeeded =
        session_open(&session, options, error) && in_place_split(&split, &session.events, error);
    if (succeeded && !split.is_recorder)
        in_place_become(&split, options->command, &recording->status, error);
    succeeded = succeeded && split.is_recorder && record_beside(&session, &split, recording, error);
    session_close(&session);
    if (succeeded)
        recording->status = 0;
    return succeeded;
}

static void wait_for_end(struct session *session)
{
    pid_t pid = (pid_t)session->options->pid;
    int pidfd = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (!pid || pidfd >= 0 || procfs_parent(pid))
        bystander_wait(pidfd, &session->channel, 0, session->control, session_deadline(session));
    close(pidfd);
}

static bool attach_and_record(const struct record_options *options, struct recording *recording,
                              struct error *error)
{
    bystander_prepare();
    struct session session;
    bool succeeded =
        session_open(&session, options, error) && session_listen(&session, options->pid, error);
    if (succeeded) {
        char name[16] = "system", *pid_text = xasprintf("%u", options->pid);
        char *of_process[] = {"-p", pid_text, NULL}, *of_system[] = {"--system", NULL};
        if (options->pid)
            procfs_thread_name((pid_t)options->pid, (pid_t)options->pid, name);
        for (char *slash; (slash = strchr(name, '/'));)
            *slash = '_';
        session.ongoing.command = options->pid ? of_process : of_system;
        session_begin(&session, NULL, name, options->pid);
        options->on_attached();
        wait_for_end(&session);

        struct snapshot snapshot;
        session_end(&session, 0, &snapshot);
        succeeded = save(&session, &snapshot, recording, error);
        free(pid_text);
    }
    session_close(&session);
    recording->status = succeeded ? 0 : STATUS_OWN_FAILURE;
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

bool record_run(const struct record_options *options, struct recording *recording,
                struct error *error)
{
    *recording = (struct recording){.status = STATUS_OWN_FAILURE};
    fill_closed_streams();
    if (options->in_place)
        return become_and_record(options, recording, error);
    return (options->command[0] ? launch_and_record : attach_and_record)(options, recording, error);
}
