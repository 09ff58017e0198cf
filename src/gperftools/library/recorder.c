#include "gperftools/library/recorder.h"

#include "agent/hooks.h"
#include "agent/join.h"
#include "gperftools/library/launch.h"
#include "gperftools/library/message.h"
#include "gperftools/library/settings.h"

#include <cairn.h>
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

enum { LOOK_NS = 50000000, PATIENCE_SECONDS = 60 };

/* One that ends before it serves may stay a zombie, under an init that reaps nothing. */
static bool recorder_is_gone(void)
{
    if (state.mailbox->is_served)
        return wire_holder_is_gone(&state.mailbox->recorder_alive);
    char link[64], target;
    JOIN(link, "/proc/", digits_of((uint64_t)state.recorder, 0).text, "/exe");
    return SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, link, &target, sizeof target) == -ENOENT;
}

static bool wait_for_answer(void)
{
    struct mailbox *mailbox = state.mailbox;
    mailbox->is_asking = true;
    mailbox_ring(mailbox);
    for (int looks = 0; looks < PATIENCE_SECONDS * (1000000000 / LOOK_NS); looks++) {
        uint32_t dumps = mailbox->dumps;
        futex_wait(&mailbox->is_asking, true, LOOK_NS);
        if (mailbox->dumps != dumps)
            looks = 0;
        if (recorder_is_gone() || !mailbox->is_asking)
            break;
    }
    return !mailbox->is_asking;
}

/* The recorder ends by itself when it has nothing left to record. */
static void forget_recorder(void)
{
    if (state.reaper)
        SYSTEM_CALL(SYS_wait4, state.reaper, NULL, __WCLONE, NULL);
    state.dumps = state.mailbox->dumps;
    SYSTEM_CALL(SYS_munmap, state.mailbox, sizeof *state.mailbox);
    state.mailbox = NULL;
}

void recorder_release(void)
{
    if (!state.heap_is_on && !state.uses_timers)
        agent_leave();
    if (!state.heap_is_on && !state.cpu_is_on && state.mailbox)
        forget_recorder();
}

static void give_up(void)
{
    bool is_gone = recorder_is_gone();
    if (is_gone && !state.mailbox->is_served)
        SAY("cairn: the recorder ended at once, so profiling is off; check that the cairn command "
            "runs, and is version " CAIRN_VERSION " as libprofiler.so is");
    else
        SAY("cairn: the recorder ", is_gone ? "has died" : "does not answer",
            ", so profiling is off and its files may be incomplete");
    if (!is_gone)
        SYSTEM_CALL(SYS_kill, state.recorder, SIGKILL);
    state.cpu_is_on = state.heap_is_on = state.uses_timers = false;
    inherited.cpu_is_automatic = inherited.heap_is_automatic = false;
    recorder_release();
}

const struct mail_answer *recorder_ask(enum mail_kind kind, uint64_t offset)
{
    if (!state.mailbox)
        return NULL;
    state.mailbox->request.kind = kind;
    state.mailbox->request.offset = offset;
    if (!wait_for_answer()) {
        give_up();
        return NULL;
    }
    const struct mail_answer *answer = &state.mailbox->answer;
    if (answer->has_failed)
        SAY("cairn: ", answer->text);
    return answer->has_failed ? NULL : answer;
}

static bool join(const struct wire_ticket *ticket, enum source source)
{
    enum join_result result = agent_join(ticket, WIRE_ORIGIN_LATE, source, &state.signal_mask);
    if (result == JOIN_MISSED_THREADS)
        recorder_add_note(MAIL_NOTE_BLOCKED_THREADS);
    return result != JOIN_FAILED;
}

static const char *prepare_request(const char *path, bool removes_old_dumps)
{
    if (inherited.may_not_launch)
        return "the program's seccomp filter could kill it for beginning a profile";
    hooks_install(HOOKS_PROCESS, WIRE_ORIGIN_LATE);
    const char *failure = state.mailbox ? NULL : launch_recorder();
    if (failure)
        return failure;
    struct mail_request *request = &state.mailbox->request;
    if (!path_make_absolute(request->path, path))
        *request->path = '\0'; /* which the recorder refuses */
    request->folder_size = (uint32_t)(strlen(request->path) - strlen(path));
    request->may_print = message_may_be_written();
    request->hz = settings.hz;
    request->intervals = settings.intervals;
    request->removes_old_dumps = removes_old_dumps;
    state.mailbox->notes |= settings.notes;
    return NULL;
}

bool recorder_begin(enum mail_kind kind, const char *path, bool removes_old_dumps)
{
    if (settings.is_under_record) {
        SAY("cairn: not writing ", path, ", since `cairn record` is recording this process");
        return true;
    }
    const char *failure = prepare_request(path, removes_old_dumps);
    const struct mail_answer *answer = failure ? NULL : recorder_ask(kind, 0);
    bool is_cpu = kind == MAIL_START_CPU;
    if (answer && answer->needs_agent &&
        !join(&answer->ticket, is_cpu ? SOURCE_TIMERS : SOURCE_HEAP)) {
        failure = "the program could not connect to it";
        recorder_ask(is_cpu ? MAIL_STOP_CPU : MAIL_STOP_HEAP, 0);
    }
    if (failure)
        SAY("cairn: no recorder for ", path, ": ", failure);
    if (answer && !failure)
        return true;
    recorder_release();
    return false;
}

void recorder_mark(const char *name)
{
    if (settings.is_under_record)
        cairn_mark(name);
}

void recorder_add_note(enum mail_note note)
{
    if (state.mailbox)
        state.mailbox->notes |= 1u << note;
}
