#include "agent/attach.h"

#include "agent/common/text.h"
#include "agent/core/connection.h"
#include "agent/core/report.h"
#include "agent/hooks.h"
#include "agent/join.h"
#include "agent/loader/next.h"
#include "agent/timer/timer.h"
#include "agent/timer/timer_signal.h"
#include "base/text.h"

_Static_assert(ATTACH_TIMER_SIGNALS == TIMER_BITS, "the caller blocks these");

enum { RELEASE_TRIES = 4, RELEASE_PAUSE_NS = 100000 };

static struct attach_request kept; /* for its texts */

bool attach_has_loaded_agent(void)
{
    return text_starts_with(agent_module->l_name, ATTACH_PATH_START);
}

/* A debugger would look for the library among its own descriptors. */
static void take_real_name(const struct attach_request *request)
{
    if (!attach_has_loaded_agent())
        return;
    TEXT_COPY(kept.agent_path, request->agent_path);
    agent_module->l_name = kept.agent_path;
}

static bool is_being_recorded(void)
{
    return thread_is_recording() && !wire_recorder_is_gone(connection.control);
}

static enum attach_answer join(struct attach_request *request)
{
    static char *const arguments[] = {kept.command, NULL};
    agent_leave(); /* a recorder that was killed */
    TEXT_COPY(kept.command, request->command);
    process.arguments = arguments;
    connection_pass_on(&request->ticket);
    /* Each file that uses cairn.h asks for the agent only once, so some would report and some not.
     */
    enum join_result result = agent_join(&request->ticket, WIRE_ORIGIN_LATE,
                                         SOURCE_HEAP | SOURCE_TIMERS, &request->signal_mask);
    if (result == JOIN_MISSED_THREADS)
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_TIMER_STOPPED);
    return result == JOIN_FAILED ? ATTACH_NOT_CONNECTED : ATTACH_DONE;
}

static void leave(void)
{
    agent_leave();
    hooks_withdraw();
    /* Each pause also lets the marks show that other threads have put on their states. */
    for (int i = 0; i < RELEASE_TRIES; i++) {
        _Atomic uint32_t never = 0;
        futex_wait(&never, 0, RELEASE_PAUSE_NS);
        if (connection_release_rings())
            break;
    }
}

static enum attach_answer serve(struct attach_request *request)
{
    take_real_name(request);
    if (process.is_sandboxed)
        return ATTACH_SANDBOXED;
    bool is_recorded = is_being_recorded();
    if (is_recorded && !connection_has_ticket(&request->ticket))
        return ATTACH_RECORDED_ALREADY;
    if (request->step == ATTACH_JOIN && !is_recorded)
        return join(request);
    if (request->step == ATTACH_LEAVE)
        leave();
    return ATTACH_DONE;
}

/* A handler's return makes the kernel forget how to go on with the thread's interrupted sleep. */
static void drop_pending_samples(void)
{
    uint64_t signals = TIMER_BITS;
    siginfo_t info = {0};
    struct timespec no_wait = {0};
    for (long number; (number = SYSTEM_CALL(SYS_rt_sigtimedwait, &signals, &info, &no_wait,
                                            sizeof signals)) > 0;) {
        if (timer_has_sent(&info))
            continue;
        signals &= ~BIT_OF(number);
        SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), SYSTEM_CALL(SYS_gettid), number,
                    &info);
    }
}

void agent_attach(struct attach_request *request, int socket)
{
    static _Atomic long serving_pid; /* a child may be forked meanwhile */
    long pid = system_call(SYS_getpid, 0, 0, 0, 0, 0, 0);
    uint32_t answer = ATTACH_TRY_AGAIN;
    if (agent_started && atomic_exchange(&serving_pid, pid) != pid) {
        answer = serve(request);
        if (timer_signal_is_taken)
            drop_pending_samples();
        serving_pid = 0;
    }
    system_call(SYS_sendto, socket, (long)&answer, sizeof answer, MSG_NOSIGNAL | MSG_DONTWAIT, 0,
                0);
}
