#include "record/resident/monitor.h"

#include "base/memory.h"
#include "os/thread.h"
#include "record/resident/attached.h"
#include "record/resident/bypass.h"
#include "record/resident/page_watch.h"
#include "record/resident/tree_usage.h"

#include <sys/param.h>

enum {
    POLL_NS = 20000000,
    REVIEW_NS = 40000000,
    SURVEY_PATIENCE_NS = 1000000000,
    REST_FACTOR = 40, /* rest this many times as long as a task took */
    /* Breakdowns of many small processes would slow a shell script and explain nothing. */
    SMALL_RSS_BYTES = 8 << 20,
    SMALL_ACCOUNTS = 16,
};

struct thread_name {
    uint32_t tid;
    char name[16];
};

typedef VEC(struct thread_name) thread_names;

/* What the surveys of an image have shown. */
struct knowledge {
    struct residency residency;
    uint64_t others_near_peak; /* see survey_date_back */
    uint64_t surveyed_rss;     /* the highest */
};

struct watch {
    struct image *image; /* these two are for the draining thread alone */
    struct page_watch pages;
    pid_t pid;
    bool may_share_heap;
    bool is_leaving; /* between an ending and its end the pid may be another image's */
    bool wants_facts;
    uint64_t rss, wanted_ns; /* when it last wanted them */
    uint64_t next_breakdown_ns;
    struct knowledge known;
    struct bypass_evidence evidence;
    uint64_t polled_rss;
    struct survey page_surveys[PAGE_MOMENTS]; /* that followed the counts; without strays */
    thread_names names;
};

struct task {
    uint64_t image_id;
    struct heap_facts facts;
    struct wire_ring *held; /* or NULL */
    uint64_t rss;           /* just before the facts, if not held */
    unsigned moments;       /* for which pages were counted with the facts, a bit each */
};

/* What a task has read. A survey or count that was not taken is 0. */
struct reading {
    struct survey survey;
    struct glibc_count count;
};

struct monitor {
    pthread_t thread;
    struct wire_control *control;
    _Atomic bool has_requests;
    bool takes_surveys; /* which need the heap's figures */
    struct map mapper_verdicts;
    uint64_t next_review_ns; /* these three are the draining thread's */
    struct page_budget page_budget;
    number_list unwatched; /* the processes without an agent at the latest review */
    unsigned small_breakdowns;
    struct attached_processes attached;
    _Atomic bool has_attached_agents;
    bool follows_tree; /* and not the whole system */

    pthread_mutex_t lock; /* for the rest; never held while reading /proc */
    pthread_cond_t changed, task_done;
    struct map watches; /* image id → struct watch * */
    VEC(struct task) tasks;
    uint64_t tasks_added, tasks_done;
    struct tree_usage usage;
    bool is_stopping;
};

static void release(struct wire_ring *ring)
{
    ring->wants_release = false;
    futex_wake(&ring->wants_release);
}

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

    uint64_t start = monotonic_ns();
    struct process_usage usage;
    bool was_read = pid && attached_read_usage(&monitor->attached, pid, &usage);
    struct reading reading =
        was_read ? measure(monitor, pid, &task, usage, &known) : (struct reading){0};
    thread_names names = pid ? read_thread_names(pid, &task.facts) : (thread_names){0};
    uint64_t end = monotonic_ns();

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
        watch->next_breakdown_ns = end + (end - start) * REST_FACTOR;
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
    pthread_mutex_unlock(&monitor->lock);
    struct process_usage usage;
    bool was_read = attached_read_usage(&monitor->attached, pid, &usage);
    pthread_mutex_lock(&monitor->lock);
    if (!was_read || !(watch = map_get_pointer(&monitor->watches, image_id)))
        return;

    tree_usage_update(&monitor->usage, pid, usage, watch->may_share_heap);
    uint64_t rss = watch->polled_rss = usage.rss;
    struct residency *residency = &watch->known.residency;
    residency->max_rss_bytes = MAX(residency->max_rss_bytes, usage.max_rss);
    /* Breakdowns at every eighth of growth together cost a few times the last, however soon they
     * come. */
    uint64_t explained = residency->breakdown.rss;
    bool is_due = monotonic_ns() >= watch->next_breakdown_ns ||
                  (explained && rss > explained + explained / 8);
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
    uint64_t start = monotonic_ns();
    VEC(uint64_t) ids = {0};
    MAP_EACH (entry, monitor->watches)
        VEC_PUSH(ids, entry->key);
    VEC_EACH (id, ids)
        poll_image(monitor, *id);
    VEC_FREE(ids);
    poll_attached(monitor);
    uint64_t rest = (monotonic_ns() - start) * REST_FACTOR;
    add_reading(monitor, false);
    return monotonic_ns() + MAX(rest, POLL_NS);
}

static void *run(void *argument)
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
    monitor->thread = start_thread("cairn-monitor", run, monitor);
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

void monitor_read_attached(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    poll_attached(monitor);
    add_reading(monitor, false);
    pthread_mutex_unlock(&monitor->lock);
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
    task.rss = request.rss;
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
    if (reviews) {
        monitor->next_review_ns = drained_ns + REVIEW_NS;
        page_budget_review(&monitor->page_budget, ledger);
    }
    if (reviews && monitor->follows_tree)
        find_processes_without_agent(monitor, ledger);
    pthread_mutex_lock(&monitor->lock);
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
