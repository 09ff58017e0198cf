#include "record/record.h"

#include "base/memory.h"
#include "record/program/supervisor.h"
#include "record/session.h"
#include "record/system/procfs.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_OWN_FAILURE = 125 };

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

static bool save(struct session *session, struct snapshot *snapshot, struct recording *recording,
                 struct error *error)
{
    if (!session_save(session, snapshot, error)) {
        profile_free(&snapshot->profile);
        return false;
    }
    recording->profile = snapshot->profile;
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
        snapshot.profile.ending = PROFILE_ENDING_RUNNING;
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
        succeeded = session_open(&session, options, error) &&
                    record_program(&session, &supervisor, recording, error);
        session_close(&session);
    }
    supervisor_close(&supervisor);
    return succeeded;
}

/* Returns at the deadline, at one of the signals but SIGCONT, or when the process ends. */
static void wait_for_end(const struct session *session, const sigset_t *signals)
{
    uint32_t pid = session->options->pid;
    uint64_t deadline = session_deadline(session);
    struct pollfd events[] = {{signalfd(-1, signals, SFD_CLOEXEC), POLLIN, 0},
                              {pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1, POLLIN, 0}};
    bool is_gone = pid && events[1].fd < 0 && !procfs_parent((pid_t)pid);
    while (!is_gone && milliseconds_until(deadline)) {
        poll(events, 2, milliseconds_until(deadline));
        is_gone = events[1].revents;
        struct signalfd_siginfo info;
        if (!events[0].revents || read(events[0].fd, &info, sizeof info) != sizeof info)
            continue;
        if (info.ssi_signo != SIGCONT)
            break;
        if (control_is_wake(&info)) {
            control_answer_waiting(session->control);
            raise(SIGSTOP);
        }
    }
    close(events[0].fd);
    close(events[1].fd);
}

static bool attach_and_record(const struct record_options *options, struct recording *recording,
                              struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGCONT);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    struct session session;
    bool succeeded = session_open(&session, options, error);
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
        wait_for_end(&session, &signals);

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
    return (options->command[0] ? launch_and_record : attach_and_record)(options, recording, error);
}
