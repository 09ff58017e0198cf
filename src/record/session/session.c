#include "record/session/session.h"

#include "os/procfs.h"
#include "record/counts/count_plans.h"
#include "record/session/resources.h"

#include <unistd.h>

/* The recorder and its own helpers may be among the descendants. */
static number_list list_running(pid_t pid, bool with_descendants)
{
    number_list pids = {0}, descendants = with_descendants ? procfs_descendants(pid) : pids;
    if (pid)
        VEC_PUSH(pids, pid);
    VEC_EACH (descendant, descendants)
        if (*descendant != getpid() && procfs_parent(*descendant) != getpid())
            VEC_PUSH(pids, *descendant);
    VEC_FREE(descendants);
    return pids;
}

static void plan_ahead(struct session *session)
{
    const struct record_settings *settings = &session->settings;
    session->count_plans = settings->counted.count ? count_plans_new(&settings->counted) : NULL;
    if (!settings_need_agent(settings) || !settings->attached_pid)
        return;
    number_list pids = list_running((pid_t)settings->attached_pid, settings->takes_in_children);
    VEC_EACH (pid, pids) {
        if (settings->heap)
            plan_server_prepare(&session->plan_server, &settings->named, (uint32_t)*pid);
        if (session->count_plans)
            count_plans_prepare(session->count_plans, (uint32_t)*pid);
    }
    VEC_FREE(pids);
}

bool session_open(struct session *session, struct record_settings settings, enum perf_scope scope,
                  uint32_t pid, bool may_use_timers, struct error *error)
{
    *session = (struct session){.settings = settings, .channel = {.file = -1, .listener = -1}};
    /* Planning takes a while, in which nothing else should be recorded. Children may come and go.
     */
    plan_ahead(session);
    session->running = list_running((pid_t)pid, settings.takes_in_children);
    if (settings.cpu != PROFILE_CPU_PERF ||
        perf_events_open(&session->events, scope, &session->running, settings.hz, error))
        return true;
    if (!may_use_timers)
        return false;
    *error = (struct error){0};
    /* There a thread's timer may fire once the thread has gone to sleep. */
    bool are_harmful = session->settings.has_shunned_timers = kernel_is_gvisor();
    session->settings.cpu = are_harmful ? PROFILE_CPU_OFF : PROFILE_CPU_TIMER;
    return !are_harmful || settings.heap || FAIL(error, TIMERS_DISTURB_GVISOR);
}

bool session_listen(struct session *session, bool admits_children, struct error *error)
{
    struct record_settings for_agents = session->settings;
    for_agents.follows_children = admits_children;
    clock_start(&session->clock);
    session->recording.start_ns = session->clock.start_ns;
    return channel_open(&session->channel, session->clock.kind, &for_agents, error);
}

bool session_reserve(struct session *session, size_t needed, size_t optional, struct error *error)
{
    struct record_settings *settings = &session->settings;
    bool needs_wall = !settings_need_agent(settings) && settings->cpu == PROFILE_CPU_OFF;
    size_t wanted = needed + optional + collector_count_threads(settings), threads;
    needed = wanted - optional - (settings->wall && !needs_wall);
    if (!resources_reserve(needed, wanted, &threads, error))
        return false;
    session->lacks_threads = threads < wanted;
    settings->wall &= needs_wall || !session->lacks_threads;
    return true;
}

void session_begin(struct session *session, struct collector_inputs inputs)
{
    inputs.clock = session->clock;
    inputs.settings = session->settings;
    inputs.attached = session->settings.attached_pid ? session->running : (number_list){0};
    inputs.plan_server = session->plan_server;
    session->plan_server = (struct plan_server){0};
    inputs.count_plans = session->count_plans;
    session->count_plans = NULL;
    inputs.channel = &session->channel;
    inputs.events = session->settings.cpu == PROFILE_CPU_PERF ? &session->events : NULL;
    session->recording.collector = collector_start(&inputs);
}

void session_end(struct session *session, uint64_t kernel_cpu_ns, struct snapshot *snapshot)
{
    collector_finish(session->recording.collector, kernel_cpu_ns, snapshot);
}

void session_close(struct session *session)
{
    if (session->recording.collector)
        collector_free(session->recording.collector);
    session->recording.collector = NULL;
    VEC_FREE(session->running);
    plan_server_free(&session->plan_server);
    count_plans_free(session->count_plans);
    session->count_plans = NULL;
    perf_events_close(&session->events);
    channel_close(&session->channel);
}
