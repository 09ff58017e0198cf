#include "gperftools/library/cpu.h"

#include "agent/timer/timer.h"
#include "gperftools/library/message.h"
#include "gperftools/library/recorder.h"

#include <gperftools/profiler.h>

bool cpu_start(const char *path)
{
    if (state.cpu_is_on || !path || !recorder_begin(MAIL_START_CPU, path, false))
        return false;
    struct timespec now = {0};
    SYSTEM_CALL(SYS_clock_gettime, CLOCK_REALTIME, &now);
    state.cpu_start_time = now.tv_sec;
    TEXT_COPY(state.cpu_name, path);
    state.cpu_is_on = true;
    recorder_mark("ProfilerStart");
    state.uses_timers = state.mailbox && state.mailbox->answer.needs_agent;
    return true;
}

void cpu_stop(enum mail_kind kind)
{
    if (!state.cpu_is_on)
        return;
    if (state.uses_timers)
        timer_pause();
    recorder_mark("ProfilerStop");
    const struct mail_answer *answer = recorder_ask(kind, 0);
    if (answer && kind != MAIL_ABANDON_CPU)
        SAY("PROFILE: interrupts/evictions/bytes = ", digits_of(answer->count, 0).text, "/0/",
            digits_of(answer->bytes, 0).text);
    state.cpu_is_on = state.uses_timers = inherited.cpu_is_automatic = false;
    recorder_release();
}

int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options)
{
    if (!state_lock())
        return false;
    bool has_started = cpu_start(path);
    if (has_started && state.mailbox && options && options->filter_in_thread) {
        SAY("cairn: filter_in_thread is never called, so ", path, " has every sample");
        recorder_add_note(MAIL_NOTE_FILTER);
    }
    state_unlock();
    return has_started;
}

int ProfilerStart(const char *path)
{
    return ProfilerStartWithOptions(path, NULL);
}

void ProfilerStop(void)
{
    if (!state.cpu_is_on || !state_lock())
        return;
    cpu_stop(MAIL_STOP_CPU);
    state_unlock();
}

void ProfilerFlush(void)
{
    if (!state.cpu_is_on || !state_lock())
        return;
    if (state.cpu_is_on)
        recorder_ask(MAIL_FLUSH_CPU, 0);
    state_unlock();
}

int ProfilingIsEnabledForAllThreads(void)
{
    return state.cpu_is_on;
}

void ProfilerGetCurrentState(struct ProfilerState *result)
{
    memset(result, 0, sizeof *result);
    if (!state.cpu_is_on || !state_lock())
        return;
    const struct mail_answer *answer = state.cpu_is_on ? recorder_ask(MAIL_COUNT_SAMPLES, 0) : NULL;
    if (state.cpu_is_on) {
        result->enabled = true;
        result->start_time = state.cpu_start_time;
        TEXT_COPY(result->profile_name, state.cpu_name);
    }
    if (answer)
        result->samples_gathered = answer->count < INT_MAX ? (int)answer->count : INT_MAX;
    state_unlock();
}

void ProfilerEnable(void)
{
}

void ProfilerDisable(void)
{
}

void ProfilerRegisterThread(void)
{
}
