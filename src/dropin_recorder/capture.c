#include "dropin_recorder/capture.h"

#include <fcntl.h>
#include <poll.h>

enum { ADMISSION_MS = 10000, ADMISSION_LOOK_MS = 20 };

static bool start(struct capture *capture, struct record_settings settings, struct error *error)
{
    struct clock clock;
    clock_start(&clock);
    if (!channel_open(&capture->channel, clock.kind, false, error))
        return false;
    bool is_perf = settings.cpu == PROFILE_CPU_PERF;
    capture->channel.control->records_heap = settings.heap;
    capture->channel.control->timer_hz = is_perf ? 0 : settings.hz;
    channel_seal(&capture->channel);
    capture->awaits_agent = !is_perf;
    capture->has_heap = false;
    capture->collector = collector_start(&(struct collector_inputs){
        .clock = clock,
        .settings = settings,
        .channel = &capture->channel,
        .events = is_perf ? &capture->events : NULL,
        .pid = capture->subject->pid,
    });
    return true;
}

bool capture_open_perf(struct capture *capture, uint32_t hz, struct error *error)
{
    if (perf_events_open(&capture->events, PERF_SCOPE_PROCESS, (pid_t)capture->subject->pid, hz,
                         error) &&
        start(capture, (struct record_settings){.cpu = PROFILE_CPU_PERF, .hz = hz}, error))
        return true;
    perf_events_close(&capture->events);
    return false;
}

/* No child can come in. But only a recording of a whole tree has a row for unsampled time. */
bool capture_open_agent(struct capture *capture, uint32_t hz, struct error *error)
{
    return start(capture,
                 (struct record_settings){
                     .heap = true, .cpu = PROFILE_CPU_TIMER, .hz = hz, .follows_children = true},
                 error);
}

void capture_admit(struct capture *capture)
{
    const struct subject *subject = capture->subject;
    struct pollfd caller = {capture->channel.listener, POLLIN, 0};
    for (int waited = 0; capture->collector && capture->awaits_agent && waited < ADMISSION_MS &&
                         !subject_has_ended(subject) && !subject->mailbox->is_asking;
         waited += ADMISSION_LOOK_MS) {
        if (poll(&caller, 1, ADMISSION_LOOK_MS) > 0) {
            channel_admit(&capture->channel, (pid_t)subject->pid);
            break;
        }
    }
    capture->awaits_agent = false;
}

struct profile capture_complete(const struct capture *capture, struct snapshot *snapshot,
                                uint64_t patience_ns)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* namer_fill takes one at a time */
    struct namer *namer = collector_namer(capture->collector);
    namer_wait(namer, snapshot->location_count, patience_ns);
    pthread_mutex_lock(&lock);
    snapshot_complete(snapshot, namer, capture->subject->command);
    pthread_mutex_unlock(&lock);
    return snapshot->profile;
}

struct profile capture_profile(const struct capture *capture, uint64_t patience_ns)
{
    struct snapshot snapshot;
    collector_snapshot(capture->collector, &snapshot);
    return capture_complete(capture, &snapshot, patience_ns);
}

void capture_finish(struct capture *capture, struct snapshot *last)
{
    collector_finish(capture->collector, 1, last); /* any total says that nobody is left */
}

void capture_free(struct capture *capture)
{
    collector_free(capture->collector);
    capture->collector = NULL;
    perf_events_close(&capture->events);
    /* An idle thread's ring, or the control block here, would keep all of the file's pages. */
    fallocate(capture->channel.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, WIRE_CONTROL_BYTES,
              (off_t)capture->channel.slot_count * WIRE_SLOT_BYTES);
    channel_close(&capture->channel);
}

void capture_close(struct capture *capture)
{
    if (!capture->collector)
        return;
    struct snapshot last;
    capture_finish(capture, &last);
    profile_free(&last.profile);
    capture_free(capture);
}
