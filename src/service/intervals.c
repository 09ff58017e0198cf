#include "service/intervals.h"

#include "query/interval/between.h"

/* After a failure, the next file covers this interval too. */
static bool save(struct intervals *intervals, const struct profile *later)
{
    const struct profile *earlier = intervals->rotation.written ? &intervals->earlier : NULL;
    struct profile interval = interval_between(earlier, later, LIVE_AT_END);
    struct error error;
    bool is_written = rotation_write(&intervals->rotation, &interval, &error);
    profile_free(&interval);
    if (!is_written)
        ongoing_tell_of_failed_save(intervals->ongoing, &error);
    return is_written;
}

static void save_present(void *context)
{
    struct intervals *intervals = context;
    struct profile later;
    ongoing_profile(intervals->ongoing, &later);
    if (save(intervals, &later)) {
        interval_forget_history(&later);
        ongoing_release(&intervals->earlier);
        intervals->earlier = later;
    } else {
        ongoing_release(&later);
    }
}

void intervals_start(struct intervals *intervals, struct ongoing *ongoing, uint64_t every_ns,
                     struct rotation rotation)
{
    *intervals = (struct intervals){ongoing, .rotation = rotation};
    ticker_start(&intervals->ticker, "cairn-intervals", every_ns, save_present, intervals);
}

void intervals_stop(struct intervals *intervals)
{
    ticker_stop(&intervals->ticker);
}

void intervals_finish(struct intervals *intervals, const struct profile *whole)
{
    save(intervals, whole);
}

void intervals_free(struct intervals *intervals)
{
    profile_free(&intervals->earlier);
    rotation_free(&intervals->rotation);
}
