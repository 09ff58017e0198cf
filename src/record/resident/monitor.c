#include "record/resident/monitor.h"

#include "base/memory.h"
#include "os/thread.h"
#include "record/resident/monitor_state.h"

#include <sys/param.h>

enum { REVIEW_NS = 40000000, SURVEY_PATIENCE_NS = 1000000000 };

struct monitor *monitor_start(struct wire_control *control, bool takes_surveys, bool follows_tree,
                              uint64_t start_ns)
{
    struct monitor *monitor = xmalloc(sizeof *monitor);
    *monitor = (struct monitor){.control = control,
                                .takes_surveys = takes_surveys,
                                .follows_tree = follows_tree,
                                .usage.start_ns = start_ns,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .task_done = PTHREAD_COND_INITIALIZER};
    monitor->thread = start_thread("cairn-monitor", monitor_run, monitor);
    return monitor;
}

void monitor_attach(struct monitor *monitor, const number_list *pids, bool have_agents)
{
    if (!pids->count)
        return;
    monitor->has_attached_agents = have_agents;
    VEC_EACH (pid, *pids)
        attached_add_earlier(&monitor->attached, *pid);
    monitor_read_attached(monitor);
}

static void free_watch(struct watch *watch)
{
    if (!watch)
        return;
    bypass_evidence_free(&watch->evidence);
    VEC_FREE(watch->names);
    free(watch);
}

void monitor_stop(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    monitor->is_stopping = true;
    pthread_mutex_unlock(&monitor->lock);
    pthread_cond_signal(&monitor->changed);
    pthread_join(monitor->thread, NULL);
    MAP_EACH (entry, monitor->watches)
        free_watch((struct watch *)(uintptr_t)entry->value);
    map_free(&monitor->watches);
    map_free(&monitor->mapper_verdicts);
    VEC_FREE(monitor->tasks);
    VEC_FREE(monitor->unwatched);
    attached_free(&monitor->attached);
    tree_usage_free(&monitor->usage);
    free(monitor);
}

void monitor_watch(struct monitor *monitor, struct image *image)
{
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){.image = image,
                            .pid = (pid_t)image->identity.outer_pid,
                            .may_share_heap = image->identity.origin != WIRE_ORIGIN_EXEC};
    attached_forget_later(&monitor->attached, watch->pid);
    if (image->identity.origin == WIRE_ORIGIN_LATE) {
        image->inherited_bytes = attached_earlier_bytes(&monitor->attached, watch->pid);
        image->has_earlier_memory = image->inherited_bytes;
    }
    pthread_mutex_lock(&monitor->lock);
    map_put(&monitor->watches, image->identity.image_id, (uintptr_t)watch);
    pthread_mutex_unlock(&monitor->lock);
}

static struct watch *watch_in(const struct map_entry *entry)
{
    return (struct watch *)(uintptr_t)entry->value;
}

/* With the lock held. */
static void add_task(struct monitor *monitor, struct task task)
{
    VEC_PUSH(monitor->tasks, task);
    monitor->tasks_added++;
    pthread_cond_signal(&monitor->changed);
}

/* Counts an image's pages if that is due, and has a survey follow. A held image gets that in any
 * case. Called with the lock held, which it drops meanwhile: only this thread changes the map of
 * watches. */
static void count_pages(struct monitor *monitor, struct ledger *ledger, struct watch *watch,
                        enum page_occasion occasion, struct wire_ring *held)
{
    struct page_request request = {ledger, watch->image, &monitor->page_budget, occasion,
                                   occasion == OCCASION_REVIEW ? watch->polled_rss : 0};
    bool is_due = (held || !watch->is_leaving) && page_watch_is_due(&watch->pages, request);
    if (!is_due && !held)
        return;
    pthread_mutex_unlock(&monitor->lock);
    struct task task = {watch->image->identity.image_id, heap_facts_gather(ledger, watch->image),
                        .held = held};
    task.moments = is_due ? page_watch_count(&watch->pages, request, &task.facts) : 0;
    if (task.moments)
        task.rss = watch->pages.accounts[__builtin_ctz(task.moments)].breakdown.rss;
    pthread_mutex_lock(&monitor->lock);
    if (held || task.moments)
        add_task(monitor, task);
    else
        heap_facts_free(&task.facts);
}

/* One that has none at two reviews in a row is not just about to report. */
static void find_processes_without_agent(struct monitor *monitor, struct ledger *ledger)
{
    number_list pids = process_table_running_pids(&ledger->processes);
    struct map watched = {0}, earlier = {0};
    MAP_EACH (entry, monitor->watches)
        map_put(&watched, (uint64_t)watch_in(entry)->pid, true);
    VEC_EACH (pid, monitor->unwatched)
        map_put(&earlier, (uint64_t)*pid, true);
    monitor->unwatched.count = 0;
    VEC_EACH (pid, pids) {
        if (!*pid || map_get(&watched, (uint64_t)*pid))
            continue;
        VEC_PUSH(monitor->unwatched, *pid);
        if (!settings_need_agent(&ledger->settings) || map_get(&earlier, (uint64_t)*pid))
            attached_add_later(&monitor->attached, *pid);
    }
    map_free(&earlier);
    map_free(&watched);
    VEC_FREE(pids);
}

void monitor_supply(struct monitor *monitor, struct ledger *ledger)
{
    uint64_t drained_ns = ledger->clock.start_ns + ledger_now_ns(ledger);
    bool reviews = drained_ns >= monitor->next_review_ns;
    if (!monitor->has_requests && !reviews)
        return;
    if (reviews && monitor->follows_tree)
        find_processes_without_agent(monitor, ledger);
    pthread_mutex_lock(&monitor->lock);
    if (reviews) {
        monitor->next_review_ns = drained_ns + REVIEW_NS;
        page_budget_review(&monitor->page_budget, ledger, monitor->usage.cpu_ns);
    }
    monitor->has_requests = false;
    MAP_EACH (entry, monitor->watches) {
        struct watch *watch = watch_in(entry);
        /* Facts from before the reading of RSS would leave out blocks that it takes in. */
        if (watch->wants_facts && drained_ns >= watch->wanted_ns) {
            add_task(monitor, (struct task){entry->key, heap_facts_gather(ledger, watch->image),
                                            .rss = watch->rss});
            watch->wants_facts = false;
        }
        monitor->has_requests |= watch->wants_facts;
        if (reviews && monitor->takes_surveys) {
            bypass_review(&watch->evidence, watch->image);
            count_pages(monitor, ledger, watch, OCCASION_REVIEW, NULL);
        }
    }
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_take_last_reading(struct monitor *monitor, struct ledger *ledger, struct image *image,
                               struct wire_ring *ring)
{
    pthread_mutex_lock(&monitor->lock);
    struct watch *watch = map_get_pointer(&monitor->watches, image->identity.image_id);
    bool is_wanted = watch && image->entry && !image_is_parents_work(image);
    if (watch) {
        watch->is_leaving = image->ending != PROFILE_ENDING_UNKNOWN;
        page_watch_forget_end(&watch->pages, image);
    }
    if (is_wanted && watch->is_leaving)
        count_pages(monitor, ledger, watch, OCCASION_END, ring);
    else
        release(ring);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_notice_peak(struct monitor *monitor, struct ledger *ledger, const struct image *image)
{
    pthread_mutex_lock(&monitor->lock);
    struct watch *watch = map_get_pointer(&monitor->watches, image->identity.image_id);
    if (watch)
        count_pages(monitor, ledger, watch, OCCASION_HEAP_PEAK, NULL);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_begin_snapshot(struct monitor *monitor, struct ledger *ledger)
{
    pthread_mutex_lock(&monitor->lock);
    uint64_t earlier = monitor->tasks_added;
    MAP_EACH (entry, monitor->watches)
        count_pages(monitor, ledger, watch_in(entry), OCCASION_SNAPSHOT, NULL);
    struct timespec until = timespec_of(monotonic_ns() + SURVEY_PATIENCE_NS);
    while (monitor->tasks_added > MAX(earlier, monitor->tasks_done) &&
           !pthread_cond_clockwait(&monitor->task_done, &monitor->lock, CLOCK_MONOTONIC, &until))
        ;
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_end_snapshot(struct monitor *monitor)
{
    MAP_EACH (entry, monitor->watches)
        if (!watch_in(entry)->is_leaving)
            page_watch_forget_end(&watch_in(entry)->pages, watch_in(entry)->image);
}

struct residency monitor_read(struct monitor *monitor, struct image *image)
{
    struct residency residency = {0};
    pthread_mutex_lock(&monitor->lock);
    const struct watch *watch = map_get_pointer(&monitor->watches, image->identity.image_id);
    if (watch) {
        residency = watch->known.residency;
        residency.bypass = bypass_judge(&watch->evidence, image, residency.max_rss_bytes);
        page_watch_describe(&watch->pages, watch->page_surveys, &residency);
        image->tally.pages_max_rss = residency.max_rss_bytes;
        VEC_EACH (entry, watch->names)
            tally_name_thread(&image->tally, entry->tid, entry->name);
    }
    pthread_mutex_unlock(&monitor->lock);
    return residency;
}

void monitor_add_usage(struct monitor *monitor, struct profile *profile)
{
    pthread_mutex_lock(&monitor->lock);
    usage_fill(&monitor->usage.series, profile);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_describe_processes(struct monitor *monitor, struct profile *profile)
{
    attached_describe(&monitor->attached, profile);
    pthread_mutex_lock(&monitor->lock);
    tree_usage_describe(&monitor->usage, profile);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_forget(struct monitor *monitor, const struct image *image)
{
    pthread_mutex_lock(&monitor->lock);
    tree_usage_end(&monitor->usage, (pid_t)image->identity.outer_pid,
                   image->ending == PROFILE_ENDING_EXEC);
    free_watch((struct watch *)(uintptr_t)map_remove(&monitor->watches, image->identity.image_id));
    pthread_mutex_unlock(&monitor->lock);
}
