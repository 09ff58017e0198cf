#include "dropin/cpu.h"

#include "agent/text.h"
#include "agent/timer.h"
#include "dropin/message.h"
#include "dropin/recorder.h"
#include "dropin/timers.h"
#include "wire/system.h"

#include <gperftools/profiler.h>
#include <string.h>

bool cpu_start(struct turn *turn, const char *path)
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
    if (state.uses_timers)
        timers_start(turn);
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
    state.cpu_is_on = state.uses_timers = legacy.cpu_is_automatic = false;
    recorder_release();
}

int ProfilerStartWithOptions(const char *path, const struct ProfilerOptions *options)
{
    struct turn turn;
    if (!turn_begin(&turn))
        return false;
    bool has_started = cpu_start(&turn, path);
    if (has_started && state.mailbox && options && options->filter_in_thread) {
        SAY("cairn: filter_in_thread is never called, so ", path, " has every sample");
        recorder_add_caveat(CAVEAT_FILTER);
    }
    turn_end(&turn);
    return has_started;
}

int ProfilerStart(const char *path)
{
    return ProfilerStartWithOptions(path, NULL);
}

void ProfilerStop(void)
{
    struct turn turn;
    if (!state.cpu_is_on || !turn_begin(&turn))
        return;
    cpu_stop(MAIL_STOP_CPU);
    turn_end(&turn);
}

void ProfilerFlush(void)
{
    struct turn turn;
    if (!state.cpu_is_on || !turn_begin(&turn))
        return;
    if (state.cpu_is_on)
        recorder_ask(MAIL_FLUSH_CPU, 0);
    turn_end(&turn);
}

int ProfilingIsEnabledForAllThreads(void)
{
    return state.cpu_is_on;
}

void ProfilerGetCurrentState(struct ProfilerState *result)
{
    memset(result, 0, sizeof *result);
    struct turn turn;
    if (!state.cpu_is_on || !turn_begin(&turn))
        return;
    const struct mail_answer *answer = state.cpu_is_on ? recorder_ask(MAIL_COUNT_SAMPLES, 0) : NULL;
    if (state.cpu_is_on) {
        result->enabled = true;
        result->start_time = state.cpu_start_time;
        TEXT_COPY(result->profile_name, state.cpu_name);
    }
    if (answer)
        result->samples_gathered = answer->count < INT_MAX ? (int)answer->count : INT_MAX;
    turn_end(&turn);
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
