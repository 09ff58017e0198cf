#include "record/resident/monitor.h"

#include "base/memory.h"
#include "base/thread.h"
#include "record/resident/glibc_heap.h"
#include "record/resident/tree_usage.h"

#include <string.h>

enum {
    POLL_NS = 20000000,
    REST_FACTOR = 40, /* rest this many times as long as a job took */
    /* Accounts of many small processes would slow a shell script and explain nothing. */
    SMALL_RSS_BYTES = 8 << 20,
    SMALL_ACCOUNTS = 16,
};

struct thread_name {
    uint32_t tid;
    char name[16];
};

typedef VEC(struct thread_name) thread_names;

struct watch {
    struct image *image; /* for the draining thread alone */
    pid_t pid;
    bool is_leaving; /* between a farewell and its end the pid may be another image's */
    bool wants_facts;
    uint64_t rss; /* when it last wanted them */
    uint64_t next_account_ns;
    struct residency residency;
    thread_names names;
};

struct job {
    uint64_t image_id;
    struct heap_facts facts;
    struct wire_ring *held; /* or NULL */
    uint64_t rss;           /* just before the facts, if not held */
};

struct monitor {
    pthread_t thread;
    struct wire_control *control;
    _Atomic bool has_requests;
    bool takes_accounts; /* which need the heap's figures */
    unsigned small_accounts;

    pthread_mutex_t lock; /* for the rest; never held while reading /proc */
    pthread_cond_t changed;
    struct map watches; /* image id → struct watch * */
    VEC(struct job) jobs;
    struct tree_usage usage;
    bool is_stopping;
};

static void release(struct wire_ring *ring)
{
    ring->wants_release = false;
    futex_wake(&ring->wants_release);
}

static bool has_grown(uint64_t rss, const struct residency *residency)
{
    return rss > residency->account.rss + residency->account.rss / 32;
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

/* A program that frees all its heap as it ends has about its highest RSS still, but the earlier
 * account is the one that says why. */
static bool is_aftermath(const struct profile_account *account,
                         const struct profile_account *earlier)
{
    return account->heap_asked < earlier->heap_asked / 256 &&
           account->rss < earlier->rss + earlier->rss / 8;
}

static void update_account(pid_t pid, struct job *job, uint64_t rss, struct residency *residency)
{
    /* A waiting process gives an exact account. A running one moves on between the ledger's facts
     * and the kernel's, and an account is dropped if it has moved far. */
    uint64_t to_beat = residency->account.rss - (job->held ? residency->account.rss / 32 : 0);
    if (rss <= to_beat)
        return;
    struct profile_account account = account_take(pid, &job->facts);
    if (account.rss > to_beat && !is_aftermath(&account, &residency->account) &&
        (job->held || account.rss < job->rss + job->rss / 16))
        residency->account = account;
    /* The kernel's running count lags a little behind its page tables. */
    if (account.rss > residency->max_rss_bytes)
        residency->max_rss_bytes = account.rss;
}

static void measure(struct monitor *monitor, pid_t pid, struct job *job, struct process_usage usage,
                    struct residency *residency)
{
    if (usage.max_rss > residency->max_rss_bytes)
        residency->max_rss_bytes = usage.max_rss;
    if (!monitor->takes_accounts ||
        (usage.rss < SMALL_RSS_BYTES && monitor->small_accounts++ >= SMALL_ACCOUNTS))
        return;
    update_account(pid, job, usage.rss, residency);
    const struct heap_facts *facts = &job->facts;
    if (facts->is_exiting)
        residency->cross_check = (struct profile_cross_check){
            facts->live_bytes, facts->live_blocks,
            facts->uses_glibc ? glibc_heap_in_use(pid, facts) : facts->allocator_bytes};
}

/* This and the next are called with the lock held, and drop it meanwhile. */
static void run_job(struct monitor *monitor, struct job job)
{
    struct watch *watch = map_get_pointer(&monitor->watches, job.image_id);
    pid_t pid = watch && (job.held || !watch->is_leaving) ? watch->pid : 0;
    struct residency residency = watch ? watch->residency : (struct residency){0};
    thread_names names = {0};
    pthread_mutex_unlock(&monitor->lock);

    uint64_t start = monotonic_ns();
    struct process_usage usage;
    bool was_read = pid && process_usage_read(pid, &usage);
    if (was_read)
        measure(monitor, pid, &job, usage, &residency);
    if (pid)
        names = read_thread_names(pid, &job.facts);
    uint64_t end = monotonic_ns();
    heap_facts_free(&job.facts);

    pthread_mutex_lock(&monitor->lock);
    if (pid && (watch = map_get_pointer(&monitor->watches, job.image_id))) {
        if (was_read && job.held) {
            tree_usage_update(&monitor->usage, pid, usage);
            tree_usage_add_reading(&monitor->usage);
        }
        watch->residency = residency;
        watch->next_account_ns = end + (end - start) * REST_FACTOR;
        thread_names old = watch->names;
        watch->names = names;
        names = old;
    }
    VEC_FREE(names);
    if (job.held)
        release(job.held);
}

static void poll_image(struct monitor *monitor, uint64_t image_id)
{
    struct watch *watch = map_get_pointer(&monitor->watches, image_id);
    if (!watch || watch->is_leaving)
        return;
    pid_t pid = watch->pid;
    pthread_mutex_unlock(&monitor->lock);
    struct process_usage usage;
    bool was_read = process_usage_read(pid, &usage);
    pthread_mutex_lock(&monitor->lock);
    if (!was_read || !(watch = map_get_pointer(&monitor->watches, image_id)))
        return;

    tree_usage_update(&monitor->usage, pid, usage);
    uint64_t rss = usage.rss;
    if (usage.max_rss > watch->residency.max_rss_bytes)
        watch->residency.max_rss_bytes = usage.max_rss;
    /* Accounts at every eighth of growth together cost a few times the last, however soon they
     * come. */
    uint64_t accounted = watch->residency.account.rss;
    bool is_due =
        monotonic_ns() >= watch->next_account_ns || (accounted && rss > accounted + accounted / 8);
    if (is_due && has_grown(rss, &watch->residency) &&
        (rss >= SMALL_RSS_BYTES || monitor->small_accounts < SMALL_ACCOUNTS)) {
        watch->rss = rss;
        watch->wants_facts = true;
        monitor->has_requests = true;
        wire_wake_recorder(monitor->control);
    }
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
    tree_usage_add_reading(&monitor->usage);
    uint64_t end = monotonic_ns(), rest = (end - start) * REST_FACTOR;
    return end + (rest > POLL_NS ? rest : POLL_NS);
}

static void *run(void *argument)
{
    struct monitor *monitor = argument;
    uint64_t next_poll = monotonic_ns() + POLL_NS;
    pthread_mutex_lock(&monitor->lock);
    while (!monitor->is_stopping || monitor->jobs.count) {
        if (monitor->jobs.count) {
            struct job job = monitor->jobs.items[0];
            memmove(monitor->jobs.items, monitor->jobs.items + 1,
                    --monitor->jobs.count * sizeof job);
            run_job(monitor, job);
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

struct monitor *monitor_start(struct wire_control *control, bool takes_accounts, uint64_t start_ns)
{
    struct monitor *monitor = xmalloc(sizeof *monitor);
    *monitor = (struct monitor){.control = control,
                                .takes_accounts = takes_accounts,
                                .usage.start_ns = start_ns,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    monitor->thread = start_thread("cairn-monitor", run, monitor);
    return monitor;
}

static void free_watch(struct watch *watch)
{
    if (watch)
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
    VEC_FREE(monitor->jobs);
    tree_usage_free(&monitor->usage);
    free(monitor);
}

void monitor_watch(struct monitor *monitor, struct image *image)
{
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){.image = image, .pid = (pid_t)image->identity.outer_pid};
    pthread_mutex_lock(&monitor->lock);
    map_put(&monitor->watches, image->identity.image_id, (uintptr_t)watch);
    pthread_mutex_unlock(&monitor->lock);
}

/* With the lock held. */
static void add_job(struct monitor *monitor, const struct ledger *ledger, const struct watch *watch,
                    struct wire_ring *held)
{
    const struct image *image = watch->image;
    struct heap_facts facts = heap_facts_gather(image, monotonic_ns() - ledger->clock.start_ns);
    VEC_PUSH(monitor->jobs, (struct job){image->identity.image_id, facts, held, watch->rss});
}

void monitor_supply(struct monitor *monitor, const struct ledger *ledger)
{
    if (!monitor->has_requests)
        return;
    pthread_mutex_lock(&monitor->lock);
    monitor->has_requests = false;
    MAP_EACH (entry, monitor->watches) {
        struct watch *watch = (struct watch *)(uintptr_t)entry->value;
        if (watch->wants_facts)
            add_job(monitor, ledger, watch, NULL);
        watch->wants_facts = false;
    }
    pthread_mutex_unlock(&monitor->lock);
    pthread_cond_signal(&monitor->changed);
}

void monitor_farewell(struct monitor *monitor, const struct ledger *ledger, struct image *image,
                      struct wire_ring *ring)
{
    pthread_mutex_lock(&monitor->lock);
    struct watch *watch = map_get_pointer(&monitor->watches, image->identity.image_id);
    bool is_wanted = watch && roster_is_worth_a_row(image);
    if (watch)
        watch->is_leaving = image->ending != PROFILE_ENDING_UNKNOWN;
    if (is_wanted && watch->is_leaving)
        add_job(monitor, ledger, watch, ring);
    else
        release(ring);
    pthread_mutex_unlock(&monitor->lock);
    pthread_cond_signal(&monitor->changed);
}

struct residency monitor_read(struct monitor *monitor, struct image *image)
{
    struct residency residency = {0};
    pthread_mutex_lock(&monitor->lock);
    const struct watch *watch = map_get_pointer(&monitor->watches, image->identity.image_id);
    if (watch) {
        residency = watch->residency;
        VEC_EACH (entry, watch->names)
            image_name_thread(image, entry->tid, entry->name);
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

void monitor_forget(struct monitor *monitor, const struct image *image)
{
    pthread_mutex_lock(&monitor->lock);
    tree_usage_end(&monitor->usage, (pid_t)image->identity.outer_pid,
                   image->ending == PROFILE_ENDING_EXEC);
    free_watch((struct watch *)(uintptr_t)map_remove(&monitor->watches, image->identity.image_id));
    pthread_mutex_unlock(&monitor->lock);
}
