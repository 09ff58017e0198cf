#include "record/drain/lanes.h"

#include "base/memory.h"
#include "os/thread.h"

#include <sys/param.h>

enum { LEAST_BYTES = 8 << 10, BYTES_FOR_WORKERS = 512 << 10, MAX_LANES = 256, MAX_WORKERS = 32 };

void lanes_init(struct lanes *lanes, struct ledger *ledger)
{
    *lanes = (struct lanes){.ledger = ledger,
                            .site_lock = PTHREAD_MUTEX_INITIALIZER,
                            .least_bytes = LEAST_BYTES,
                            .bytes_for_workers = BYTES_FOR_WORKERS,
                            /* A digest takes about half as long as the calls that it is about. */
                            .most_workers = MIN((threads_count_cpus() - 1) / 2, MAX_WORKERS)};
}

void lanes_offer(struct lanes *lanes, struct stream *stream)
{
    const struct ledger *ledger = lanes->ledger;
    size_t bytes = MIN(stream->reader.end - stream->reader.position, WIRE_BUFFER_BYTES);
    /* A trigger and a pool look at the totals between any two events. */
    if (bytes < lanes->least_bytes || !stream->reader.buffer || stream->thread == PROFILE_NONE ||
        stream->image->code_time_ns || ledger->trigger || ledger->pool_names.count ||
        lanes->count == MAX_LANES)
        return;
    /* A thread's handlers have a ring of their own, with the same sites. */
    uint64_t thread = (uintptr_t)&stream->image->tally.threads.items[stream->thread];
    if (map_get(&lanes->threads, thread))
        return;
    map_put(&lanes->threads, thread, true);
    if (lanes->count == lanes->all.count)
        VEC_PUSH(lanes->all, xcalloc(1, sizeof(struct lane)));
    lanes->all.items[lanes->count++]->stream = stream;
    lanes->bytes += bytes;
}

static __attribute__((noinline)) void run_lane(void *context, size_t index)
{
    const struct lanes *lanes = context;
    struct lane *lane = lanes->all.items[index];
    memset((void *)lane->digest.zones, 0, sizeof lane->digest.zones);
    while (digest_events(&lane->digest, lane->stream, lanes->ledger, lanes->limit) == DIGEST_MORE)
        ;
}

void lanes_run(struct lanes *lanes, uint64_t limit)
{
    size_t count = lanes->count;
    uint64_t expired = lanes->last_lease;
    for (size_t i = 0; i < count; i++) {
        struct lane *lane = lanes->all.items[i];
        lane->digest.lease = ++lanes->last_lease;
        lane->digest.expired_lease = expired;
        lane->digest.site_lock = &lanes->site_lock;
        digest_begin(&lane->digest, lane->stream, lanes->ledger);
    }
    lanes->limit = limit;
    size_t helpers = lanes->bytes < lanes->bytes_for_workers || headroom_is_short ? 0 : count - 1;
    workers_run(&lanes->workers, MIN(helpers, lanes->most_workers), run_lane, lanes, count);

    for (size_t i = 0; i < count; i++) {
        struct lane *lane = lanes->all.items[i];
        stream_take_digest(lane->stream, &lane->digest);
        lane->stream->ahead = &lane->digest.journal;
        stream_settle(lane->stream, lanes->ledger, 0);
    }
    lanes->count = lanes->bytes = 0;
    map_free(&lanes->threads);
}

uint64_t lanes_last_rank(const struct lanes *lanes)
{
    uint64_t rank = 0;
    VEC_EACH (lane, lanes->all) {
        const struct journal *journal = &(*lane)->digest.journal;
        if (!journal_is_settled(journal))
            rank = MAX(rank, journal->batches.items[journal->batches.count - 1].rank);
    }
    return rank;
}

void lanes_settle_all(struct lanes *lanes)
{
    VEC_EACH (lane, lanes->all)
        if ((*lane)->digest.journal.image)
            stream_settle((*lane)->stream, lanes->ledger, UINT64_MAX);
}

void lanes_free(struct lanes *lanes)
{
    workers_stop(lanes->workers);
    VEC_EACH (lane, lanes->all) {
        journal_free(&(*lane)->digest.journal);
        free(*lane);
    }
    VEC_FREE(lanes->all);
}
