#include "query/waiting/waiting.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "query/select/wait_sites.h"

#include <sys/param.h>

/* Less than this explains no run, however short. Waiting for a CPU is common on a busy machine. */
enum { LEAST_LOCK_US = 50000, LEAST_BLOCKED_US = 100000, LEAST_STARVED_US = 500000 };

const char *const wait_kind_names[WAIT_KINDS] = {[WAIT_OTHER] = "other",
                                                 [WAIT_LOCK] = "lock",
                                                 [WAIT_IO] = "io",
                                                 [WAIT_EVENTS] = "events",
                                                 [WAIT_SLEEP] = "sleep",
                                                 [WAIT_CHILD] = "child",
                                                 [WAIT_CPU] = "cpu",
                                                 [WAIT_JOIN] = "join",
                                                 [WAIT_CONDITION] = "condition",
                                                 [WAIT_FILE_LOCK] = "file_lock",
                                                 [WAIT_SIGNAL] = "signal",
                                                 [WAIT_STOPPED] = "stopped",
                                                 [WAIT_CAIRN] = "cairn"};

/* Sets of kinds. */
#define KIND(name) (1u << WAIT_##name)
#define ALWAYS_COUNTED (KIND(LOCK) | KIND(CPU) | KIND(CAIRN))
/* A thread in one of these is in the middle of something. */
#define ACTIVE_KINDS \
    (KIND(IO) | KIND(SLEEP) | KIND(CHILD) | KIND(FILE_LOCK) | KIND(STOPPED) | KIND(OTHER))
/* One in these leaves the work to others. */
#define DEFERRING_KINDS (KIND(JOIN) | KIND(CONDITION) | KIND(SIGNAL))

struct thread_sums {
    int64_t running, all, by_kind[WAIT_KINDS];
    int64_t blamed; /* that others waited for its locks */
    bool is_main, is_of_child, is_working;
    unsigned counted; /* a set of kinds */
};

struct threads {
    struct thread_sums *all;
    size_t count;
    int64_t running, starved;
};

static int64_t sum_kinds(const int64_t by_kind[WAIT_KINDS], unsigned kinds)
{
    int64_t sum = 0;
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
        sum += kinds >> kind & 1 ? by_kind[kind] : 0;
    return sum;
}

static struct threads sum_threads(const struct query *query, const int64_t *wall)
{
    const struct profile *profile = query->profile;
    struct threads threads = {xcalloc(profile->threads.count, sizeof *threads.all),
                              .count = profile->threads.count};
    struct metric contention = query_metric(query, METRIC_CONTENTION);
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (wall[row] <= 0 && contention.values[row] <= 0)
            continue;
        struct thread_sums *sums = &threads.all[profile->rows.items[row].thread];
        const struct profile_wait *wait = row_wait(profile, row);
        sums->all += MAX(wall[row], 0);
        *(wait ? &sums->by_kind[wait_known_kind(wait)] : &sums->running) += MAX(wall[row], 0);
        sums->blamed += MAX(contention.values[row], 0);
    }
    metric_free(&contention);

    int64_t busiest = 0;
    for (size_t i = 0; i < threads.count; i++) {
        threads.running += threads.all[i].running;
        threads.starved += threads.all[i].by_kind[WAIT_CPU];
        busiest = MAX(busiest, threads.all[i].running);
    }
    for (size_t i = 0; i < threads.count; i++) {
        struct thread_sums *sums = &threads.all[i];
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        sums->is_of_child = process->pid != profile->processes.items[0].pid;
        sums->is_main =
            thread->tid == process->pid && thread->count <= process->count && !sums->is_of_child;
        sums->is_working = (sums->running > sums->all / 50 && sums->running >= busiest / 10) ||
                           MAX(sums->by_kind[WAIT_LOCK], sums->blamed) > sums->all / 10;
    }
    return threads;
}

/* How much of their time the threads other than the main one account for so far. */
static int64_t count_covered(const struct threads *threads)
{
    int64_t covered = 0;
    for (const struct thread_sums *sums = threads->all; sums < threads->all + threads->count;
         sums++)
        covered += sums->is_main ? 0 : sums->running + sum_kinds(sums->by_kind, sums->counted);
    return covered;
}

static void count_kinds(struct threads *threads, bool of_main, unsigned kinds)
{
    for (size_t i = 0; i < threads->count; i++)
        if (threads->all[i].is_main == of_main)
            threads->all[i].counted |= kinds;
}

/* The run lasts as long as its main thread. While that leaves the work to others, their waits
 * count: first those of the threads that work, and further ones only as long as time is left
 * unexplained. */
static void choose_waits(struct threads *threads, int64_t duration)
{
    int64_t of_main[WAIT_KINDS] = {0}, lifetime = 0;
    for (struct thread_sums *sums = threads->all; sums < threads->all + threads->count; sums++) {
        sums->counted = ALWAYS_COUNTED | (sums->is_working ? ACTIVE_KINDS | KIND(EVENTS) : 0);
        lifetime += sums->is_main ? sums->all : 0;
        for (enum wait_kind kind = 0; sums->is_main && kind < WAIT_KINDS; kind++)
            of_main[kind] += sums->by_kind[kind];
    }
    if (threads->running + threads->starved >= duration / 4 * 3)
        return;
    count_kinds(threads, true, ACTIVE_KINDS | KIND(EVENTS));
    if (of_main[WAIT_CHILD] >= duration / 4 && count_covered(threads) < of_main[WAIT_CHILD] / 2)
        for (size_t i = 0; i < threads->count; i++)
            threads->all[i].counted |= threads->all[i].is_of_child ? ACTIVE_KINDS : 0;
    int64_t deferred = sum_kinds(of_main, DEFERRING_KINDS) + MAX(duration - lifetime, 0);
    if (deferred < duration / 4 || count_covered(threads) >= deferred / 2)
        return;
    count_kinds(threads, false, ACTIVE_KINDS);
    if (count_covered(threads) >= deferred / 2)
        return;
    if (sum_kinds(of_main, KIND(CONDITION) | KIND(SIGNAL)) >= deferred / 2) {
        count_kinds(threads, true, DEFERRING_KINDS);
        return;
    }
    count_kinds(threads, false, KIND(EVENTS));
    if (count_covered(threads) < deferred / 2)
        count_kinds(threads, false, KIND(CONDITION) | KIND(SIGNAL));
}

static bool explains_run(const struct waiting *waiting, int64_t duration)
{
    int64_t locked = waiting->by_kind[WAIT_LOCK], starved = waiting->by_kind[WAIT_CPU];
    int64_t blocked = waiting->total - sum_kinds(waiting->by_kind, ALWAYS_COUNTED | KIND(OTHER));
    return locked >= MAX(LEAST_LOCK_US, MAX(waiting->running, duration) / 10) ||
           starved >= MAX(LEAST_STARVED_US, waiting->running / 4 * 3) ||
           blocked >= MAX(LEAST_BLOCKED_US, MAX(waiting->running / 3, duration / 4));
}

static int compare_rows(const void *left, const void *right)
{
    const struct waiting_row *a = left, *b = right;
    int order = compare_costs(a->value, &a->place, b->value, &b->place);
    return order ? order : (int)a->kind - (int)b->kind;
}

static void add_rows(struct waiting *waiting, const struct query *query, const int64_t *wall,
                     const struct threads *threads)
{
    const struct profile *profile = query->profile;
    struct places lines = {.profile = profile, .by = BY_LINE};
    struct map numbers = {0}, members = {0};
    for (size_t row = 0; row < profile->rows.count; row++) {
        const struct profile_wait *wait = row_wait(profile, row);
        struct profile_row own = profile->rows.items[row];
        if (!wait || wall[row] <= 0 ||
            !(threads->all[own.thread].counted >> wait_known_kind(wait) & 1))
            continue;
        uint32_t line = places_of_call(&lines, charged_call(query, wait_site(query, own.stack)));
        uint32_t index = number_pair(&numbers, wait_known_kind(wait), line);
        const char *lock = profile_text(profile, wait->lock);
        if (index == waiting->rows.count)
            VEC_PUSH(waiting->rows, (struct waiting_row){wait_known_kind(wait),
                                                         lines.all.items[line], .lock = lock});
        struct waiting_row *sum = &waiting->rows.items[index];
        sum->lock = sum->lock == lock ? lock : "";
        sum->value += wall[row];
        size_t known = members.count;
        if (number_pair(&members, index, own.thread) == known)
            sum->thread_count += profile->threads.items[own.thread].count;
    }
    VEC_SORT(waiting->rows, compare_rows);
    map_free(&members);
    map_free(&numbers);
    places_free(&lines);
}

struct waiting waiting_build(const struct query *query, uint64_t duration_ns)
{
    /* The first release has wall time, and nothing on what it was for. */
    struct waiting waiting = {.is_known = query_knows(query, METRIC_WALL) &&
                                          query_knows(query, METRIC_CONTENTION)};
    if (!waiting.is_known)
        return waiting;
    int64_t duration = (int64_t)(duration_ns / 1000);
    struct metric wall = query_metric(query, METRIC_WALL);
    struct threads threads = sum_threads(query, wall.values);
    choose_waits(&threads, duration);
    waiting.running = threads.running;
    for (const struct thread_sums *sums = threads.all; sums < threads.all + threads.count; sums++) {
        for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
            *(sums->counted >> kind & 1 ? &waiting.by_kind[kind] : &waiting.idle) +=
                sums->by_kind[kind];
        waiting.total += sum_kinds(sums->by_kind, sums->counted);
    }
    waiting.explains_run = explains_run(&waiting, duration);
    if (waiting.explains_run)
        add_rows(&waiting, query, wall.values, &threads);
    free(threads.all);
    metric_free(&wall);
    return waiting;
}

void waiting_free(struct waiting *waiting)
{
    VEC_FREE(waiting->rows);
}
