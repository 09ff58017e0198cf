#include "record/common/ticker.h"

#include "os/thread.h"
#include "os/time.h"
#include "wire/system.h"

#include <sys/param.h>

static void *run(void *argument)
{
    struct ticker *ticker = argument;
    uint64_t start = monotonic_ns(), step = ticker->interval_ns;
    for (uint64_t due = step; !ticker->is_stopping;) {
        uint64_t elapsed = monotonic_ns() - start;
        if (elapsed < due) {
            futex_wait(&ticker->is_stopping, false, due - elapsed);
        } else {
            ticker->tick(ticker->context);
            due = MAX(due + step, (monotonic_ns() - start + step / 2) / step * step);
        }
    }
    return NULL;
}

void ticker_start(struct ticker *ticker, const char *name, uint64_t interval_ns,
                  void (*tick)(void *context), void *context)
{
    *ticker = (struct ticker){interval_ns, tick, .context = context};
    if (interval_ns)
        ticker->thread = start_thread(name, run, ticker);
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->interval_ns)
        return;
    ticker->is_stopping = true;
    futex_wake(&ticker->is_stopping);
    pthread_join(ticker->thread, NULL);
}
