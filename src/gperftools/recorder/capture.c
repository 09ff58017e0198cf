#include "gperftools/recorder/capture.h"

#include <fcntl.h>
#include <poll.h>

enum { ADMISSION_MS = 10000, ADMISSION_LOOK_MS = 20 };

bool capture_open(struct capture *capture, enum profile_cpu_source cpu, uint32_t hz,
                  struct error *error)
{
    /* No child is admitted. But only a recording of a whole tree has a row for unsampled time. */
    bool has_agent = cpu == PROFILE_CPU_TIMER;
    struct record_settings settings = {
        .heap = has_agent, .cpu = cpu, .hz = hz, .follows_children = has_agent};
    struct session *session = &capture->session;
    if (!session_open(session, settings, PERF_SCOPE_PROCESS, capture->target->pid, false, error) ||
        !session_listen(session, false, error) || !session_reserve(session, 0, 0, error)) {
        session_close(session);
        return false;
    }
    session->recording.command = capture->target->command;
    session_begin(session, (struct collector_inputs){.pid = capture->target->pid});
    capture->awaits_agent = has_agent;
    return true;
}

void capture_admit(struct capture *capture)
{
    const struct target *target = capture->target;
    struct pollfd caller = {capture->session.channel.listener, POLLIN, 0};
    for (int waited = 0;
         capture_collector(capture) && capture->awaits_agent && waited < ADMISSION_MS &&
         !target_has_ended(target) && !target->mailbox->is_asking;
         waited += ADMISSION_LOOK_MS) {
        if (poll(&caller, 1, ADMISSION_LOOK_MS) > 0) {
            channel_admit(&capture->session.channel, (pid_t)target->pid);
            break;
        }
    }
    capture->awaits_agent = false;
}

bool capture_is_whole(const struct capture *capture, struct error *error)
{
    return !collector_ran_out_of_memory(capture_collector(capture)) ||
           FAIL(error, "the recorder ran out of memory, so the profile ends early; raise `ulimit "
                       "-v` and `ulimit -d`");
}

void capture_finish(struct capture *capture, struct snapshot *last)
{
    session_end(&capture->session, 1, last); /* any total says that nobody is left */
}

void capture_free(struct capture *capture)
{
    /* An idle thread's ring, or the control block here, would keep all of the file's pages. */
    if (system_call_is_allowed(SYS_fallocate))
        fallocate(capture->session.channel.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  WIRE_CONTROL_BYTES, (off_t)channel_size(&capture->session.channel));
    session_close(&capture->session);
}

void capture_close(struct capture *capture)
{
    if (!capture_collector(capture))
        return;
    struct snapshot last;
    capture_finish(capture, &last);
    profile_free(&last.profile);
    capture_free(capture);
}
