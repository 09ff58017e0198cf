/* Polls /proc, and takes the surveys for which the draining thread has handed over facts. */
#include "record/resident/monitor.h"

#include "base/memory.h"
#include "os/thread.h"
#include "record/resident/monitor_state.h"

#include <sys/param.h>

enum {
    POLL_NS = 20000000,
    POLLS_PER_TITLE = 16, /* a process that is killed gets no last reading */
    REST_FACTOR = 40,     /* rest this many times as long as a task took */
    /* Breakdowns of many small processes would slow a shell script and explain nothing. */
    SMALL_RSS_BYTES = 8 << 20,
    SMALL_ACCOUNTS = 16,
};

/* What a task has read. A survey or count that was not taken is 0. */
struct reading {
    struct survey survey;
    struct glibc_count count;
};

static thread_names read_thread_names(pid_t pid, const struct heap_facts *facts)
{
    thread_names names = {0};
    VEC_EACH (tid, facts->tids) {
        struct thread_name entry = {.tid = *tid};
        if (procfs_thread_name(pid, (pid_t)*tid, entry.name))
            VEC_PUSH(names, entry);
    }
    return names;
}

/* A program that frees all its heap as it ends still has about its highest RSS, but only the
 * earlier breakdown explains that. */
static bool is_after_cleanup(const struct profile_breakdown *breakdown,
                             const struct profile_breakdown *earlier)
{
    return breakdown->heap_asked < earlier->heap_asked / 256 &&
           breakdown->rss < earlier->rss + earlier->rss / 8;
}

static void update_breakdown(const struct task *task, struct survey survey, struct knowledge *known)
{
    struct residency *residency = &known->residency;
    /* A waiting process gives an exact breakdown. A running one moves on between the ledger's facts
     * and the kernel's, and a breakdown is dropped if it has moved far. */
    if (!task->held && survey.breakdown.rss >= task->rss + task->rss / 16)
        return;
    survey_date_back(&survey, &task->facts, residency->max_rss_bytes, &known->others_near_peak);
    uint64_t to_beat = residency->breakdown.rss - (task->held ? residency->breakdown.rss / 32 : 0);
    if (survey.breakdown.rss > to_beat &&
        !is_after_cleanup(&survey.breakdown, &residency->breakdown))
        residency->breakdown = survey.breakdown;
}

static bool is_worth_surveying(struct monitor *monitor, const struct task *task,
                               struct process_usage usage, const struct knowledge *known)
{
    const struct heap_facts *facts = &task->facts;
    if (!monitor->takes_surveys)
        return false;
    if (task->moments)
        return true;
    /* A sampled heap gives no breakdown, so it is surveyed only where it leaves much unexplained.
     */
    if (facts->sample_bytes)
        return usage.rss > known->surveyed_rss + known->surveyed_rss / 8 &&
               usage.rss > 2 * facts->peak_bytes + SMALL_RSS_BYTES;
    if (!task->held && usage.rss <= known->residency.breakdown.rss)
        return false;
    return usage.max_rss >= SMALL_RSS_BYTES || (task->held && facts->mappers.count) ||
           monitor->small_breakdowns++ < SMALL_ACCOUNTS;
}

static struct reading measure(struct monitor *monitor, pid_t pid, struct task *task,
                              struct process_usage usage, struct knowledge *known)
{
    struct residency *residency = &known->residency;
    struct heap_facts *facts = &task->facts;
    residency->max_rss_bytes = MAX(residency->max_rss_bytes, usage.max_rss);
    if (!is_worth_surveying(monitor, task, usage, known))
        return (struct reading){0};
    struct reading reading = {.survey = survey_take(pid, facts, &monitor->mapper_verdicts)};
    uint64_t rss = reading.survey.breakdown.rss;
    known->surveyed_rss = MAX(known->surveyed_rss, rss);
    /* The kernel's running count lags a little behind its page tables. */
    residency->max_rss_bytes = MAX(residency->max_rss_bytes, rss);
    if (!rss || facts->sample_bytes)
        return reading;
    update_breakdown(task, reading.survey, known);
    if (facts->is_exiting && task->held) {
        if (facts->uses_glibc && (!facts->has_several_allocators || facts->allocator_bytes))
            reading.count = glibc_heap_in_use(pid, facts);
        reading.count.bytes += facts->allocator_bytes;
        residency->cross_check = (struct profile_cross_check){facts->live_bytes, facts->live_blocks,
                                                              reading.count.bytes};
    }
    return reading;
}

/* This and the next few are called with the lock held, and drop it meanwhile. */
static void add_reading(struct monitor *monitor, bool is_last_chance)
{
    struct pss_round round = pss_round_plan(&monitor->usage, is_last_chance);
    if (round.readings.count) {
        pthread_mutex_unlock(&monitor->lock);
        pss_round_read(&round);
        pthread_mutex_lock(&monitor->lock);
        pss_round_apply(&round, &monitor->usage);
    }
    tree_usage_add_reading(&monitor->usage);
}

static void run_task(struct monitor *monitor, struct task task)
{
    struct watch *watch = map_get_pointer(&monitor->watches, task.image_id);
    pid_t pid = watch && (task.held || !watch->is_leaving) ? watch->pid : 0;
    struct knowledge known = watch ? watch->known : (struct knowledge){0};
    pthread_mutex_unlock(&monitor->lock);

    uint64_t start = thread_cpu_ns();
    struct process_usage usage;
    bool was_read = pid && attached_read_usage(&monitor->attached, pid, &usage);
    struct reading reading =
        was_read ? measure(monitor, pid, &task, usage, &known) : (struct reading){0};
    if (pid)
        procfs_first_argument(pid, known.residency.first_argument,
                              sizeof known.residency.first_argument);
    thread_names names = pid ? read_thread_names(pid, &task.facts) : (thread_names){0};
    uint64_t rest = (thread_cpu_ns() - start) * REST_FACTOR;

    pthread_mutex_lock(&monitor->lock);
    if (pid && (watch = map_get_pointer(&monitor->watches, task.image_id))) {
        if (was_read && task.held)
            tree_usage_update(&monitor->usage, pid, usage, watch->may_share_heap);
        watch->known = known;
        for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++)
            if (task.moments >> moment & 1)
                watch->page_surveys[moment] = (struct survey){
                    reading.survey.breakdown, .has_huge_pages = reading.survey.has_huge_pages};
        bypass_add_survey(&watch->evidence, &reading.survey, &task.facts, task.held);
        bypass_add_count(&watch->evidence, reading.count, &task.facts);
        watch->next_breakdown_ns = monotonic_ns() + rest;
        thread_names old = watch->names;
        watch->names = names;
        names = old;
    }
    VEC_FREE(names);
    if (was_read && task.held)
        add_reading(monitor, true);
    if (task.held)
        release(task.held);
    monitor->tasks_done++;
    pthread_cond_signal(&monitor->task_done);
    VEC_FREE(reading.survey.strays);
    heap_facts_free(&task.facts);
}

static void poll_image(struct monitor *monitor, uint64_t image_id)
{
    struct watch *watch = map_get_pointer(&monitor->watches, image_id);
    if (!watch || watch->is_leaving)
        return;
    pid_t pid = watch->pid;
    bool reads_title = watch->polls++ % POLLS_PER_TITLE == 1;
    pthread_mutex_unlock(&monitor->lock);
    char first_argument[sizeof watch->known.residency.first_argument] = "";
    if (reads_title)
        procfs_first_argument(pid, first_argument, sizeof first_argument);
    struct process_usage usage;
    bool was_read = attached_read_usage(&monitor->attached, pid, &usage);
    pthread_mutex_lock(&monitor->lock);
    if (!was_read || !(watch = map_get_pointer(&monitor->watches, image_id)))
        return;

    tree_usage_update(&monitor->usage, pid, usage, watch->may_share_heap);
    uint64_t rss = watch->polled_rss = usage.rss;
    struct residency *residency = &watch->known.residency;
    residency->max_rss_bytes = MAX(residency->max_rss_bytes, usage.max_rss);
    if (*first_argument && !watch->is_leaving)
        memcpy(residency->first_argument, first_argument, sizeof first_argument);
    /* Breakdowns at every eighth of growth together cost a few times the last, however soon they
     * come. */
    uint64_t explained = residency->breakdown.rss;
    uint64_t surveyed = explained ? explained : watch->known.surveyed_rss;
    bool is_due =
        monotonic_ns() >= watch->next_breakdown_ns || (surveyed && rss > surveyed + surveyed / 8);
    if (is_due && !watch->wants_facts && rss > explained + explained / 32 &&
        (rss >= SMALL_RSS_BYTES || monitor->small_breakdowns < SMALL_ACCOUNTS)) {
        watch->rss = rss;
        watch->wanted_ns = monotonic_ns();
        watch->wants_facts = true;
        monitor->has_requests = true;
        wire_wake_recorder(monitor->control);
    }
}

static void poll_attached(struct monitor *monitor)
{
    number_list pids = attached_list(&monitor->attached);
    VEC_EACH (pid, pids) {
        pthread_mutex_unlock(&monitor->lock);
        struct process_usage usage;
        bool was_read = attached_read_usage(&monitor->attached, *pid, &usage);
        pthread_mutex_lock(&monitor->lock);
        if (!monitor->has_attached_agents) /* samples then tell of it, also for brief processes */
            usage.cpu_ns = 0;
        if (was_read)
            tree_usage_update(&monitor->usage, *pid, usage, true);
        else
            tree_usage_end(&monitor->usage, *pid, false);
    }
    VEC_FREE(pids);
}

/* Returns when to poll next. */
static uint64_t poll_all(struct monitor *monitor)
{
    uint64_t start = thread_cpu_ns();
    VEC(uint64_t) ids = {0};
    MAP_EACH (entry, monitor->watches)
        VEC_PUSH(ids, entry->key);
    VEC_EACH (id, ids)
        poll_image(monitor, *id);
    VEC_FREE(ids);
    poll_attached(monitor);
    uint64_t rest = (thread_cpu_ns() - start) * REST_FACTOR;
    add_reading(monitor, false);
    return monotonic_ns() + MAX(rest, POLL_NS);
}

void *monitor_run(void *argument)
{
    struct monitor *monitor = argument;
    uint64_t next_poll = monotonic_ns() + POLL_NS;
    pthread_mutex_lock(&monitor->lock);
    while (!monitor->is_stopping || monitor->tasks.count) {
        if (monitor->tasks.count) {
            struct task task = monitor->tasks.items[0];
            VEC_REMOVE(monitor->tasks, 0);
            run_task(monitor, task);
        } else if (monotonic_ns() >= next_poll) {
            next_poll = poll_all(monitor);
        } else {
            struct timespec until = timespec_of(next_poll);
            pthread_cond_clockwait(&monitor->changed, &monitor->lock, CLOCK_MONOTONIC, &until);
        }
    }
    pthread_mutex_unlock(&monitor->lock);
    return NULL;
}

void monitor_read_attached(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    poll_attached(monitor);
    add_reading(monitor, false);
    pthread_mutex_unlock(&monitor->lock);
}
