#include "service/intervals.h"

#include "base/memory.h"
#include "query/advice/findings.h"
#include "transform/between.h"
#include "transform/carried.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    GROWTH_REST_FACTOR = 50,
    NOTABLE_DELAYS = 25, /* ticks that were skipped, if they are a tenth of all too */
};

static const struct profile *if_taken(const struct profile *snapshot)
{
    return snapshot->points.count ? snapshot : NULL;
}

/* After a failure, the next file covers this interval too. */
static bool save(struct intervals *intervals, struct interval_sources sources)
{
    sources.earlier = if_taken(&intervals->earlier);
    struct profile interval = interval_between(sources);
    struct error error;
    bool is_written = rotation_write(&intervals->rotation, &interval, &error);
    profile_free(&interval);
    if (!is_written)
        recording_report_failed_save(intervals->recording, &error);
    return is_written;
}

void intervals_save_last(struct intervals *intervals, const struct profile *whole)
{
    save(intervals, (struct interval_sources){
                        .later = whole,
                        .peaks = collector_last_interval(intervals->recording->collector),
                        .missed = if_taken(&intervals->missed)});
}

static void replace(struct profile *kept, struct profile snapshot)
{
    profile_free(kept);
    *kept = snapshot;
}

/* This alone needs the history of the whole run. So the longer it takes, the more rarely it is
 * done. */
static void search_for_growth(struct intervals *intervals)
{
    uint64_t start_ns = monotonic_ns(), start_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (start_ns < intervals->growth_due_ns)
        return;
    struct profile snapshot;
    recording_snapshot(intervals->recording, &snapshot);
    growth_keep(&snapshot, &snapshot);
    interval_forget_history(&snapshot);
    replace(&intervals->growth, snapshot);
    uint64_t cost_ns =
        MIN(monotonic_ns() - start_ns, clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns);
    intervals->growth_due_ns = start_ns + cost_ns * GROWTH_REST_FACTOR;
}

static void tell_of_delay(struct intervals *intervals, uint64_t elapsed_ns)
{
    uint64_t due = elapsed_ns / intervals->ticker.interval_ns, done = ++intervals->tick_count;
    if (intervals->has_told_of_delay || due < done + MAX(NOTABLE_DELAYS, due / 10))
        return;
    intervals->has_told_of_delay = true;
    char *message = xasprintf("--every has made %" PRIu64 " of %" PRIu64
                              " intervals so far, since saving one takes too long or the machine "
                              "is busy. The files still cover the whole run",
                              done, due);
    intervals->recording->on_trouble(message);
    free(message);
}

static void save_present(void *context)
{
    struct intervals *intervals = context;
    struct profile later;
    recording_end_interval(intervals->recording, &later);
    tell_of_delay(intervals, later.duration_ns);
    search_for_growth(intervals);
    if (if_taken(&intervals->missed))
        carry_peaks(&later, &intervals->missed, true);
    recording_release_snapshot(&intervals->missed);
    intervals->missed = (struct profile){0};
    bool is_saved =
        save(intervals, (struct interval_sources){.later = &later, .growth = &intervals->growth});
    replace(is_saved ? &intervals->earlier : &intervals->missed, later);
}

void intervals_start(struct intervals *intervals, struct recording *recording, uint64_t every_ns,
                     struct rotation rotation)
{
    *intervals = (struct intervals){recording, .rotation = rotation};
    ticker_start(&intervals->ticker, "cairn-intervals", every_ns, save_present, intervals);
}

void intervals_free(struct intervals *intervals)
{
    profile_free(&intervals->earlier);
    profile_free(&intervals->missed);
    profile_free(&intervals->growth);
    rotation_free(&intervals->rotation);
}
