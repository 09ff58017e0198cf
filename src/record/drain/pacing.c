#include "record/drain/pacing.h"

#include <sys/param.h>

enum {
    /* A run's frees and allocations are about equal, and they err in opposite directions. So runs
     * of this share of the heap keep space-time within half of it. */
    HEAP_PER_RUN = 64,
    SPACETIME_PER_MARGIN = 110, /* past this, all events get stamps until it is made up for */
    MAX_IDLE_ROUNDS = 1,
    BUSY_BYTES = 4 << 10, /* in a round. Skipping the clock would gain a slower thread nothing */

    /* Samples of lifetimes start out dense, so that a short run has hundreds too. */
    LEAST_EVENTS_PER_SAMPLE = 64,
    MOST_EVENTS_PER_SAMPLE = 8192,
    SAMPLES_OF_A_RUN = 512,
};

static void allow_for_race(struct ledger *ledger, uint64_t threads)
{
    ledger->race_margin_bytes = MAX(ledger->race_margin_bytes, threads * WIRE_RUN_BYTES);
}

void pacing_begin_round(struct pacing *pacing, struct ledger *ledger, struct wire_control *control)
{
    pacing->byte_ticks +=
        (double)ledger->tree[SPACE_HEAP].live * (double)(ledger->horizon - pacing->horizon);
    pacing->horizon = ledger->horizon;
    pacing->idle_rounds = pacing->busy_streams ? 0 : MIN(pacing->idle_rounds + 1, MAX_IDLE_ROUNDS);
    pacing->busy_streams = 0;
    /* A race ends at the tick, which is after the horizon. */
    pacing->racing_rounds -= pacing->racing_rounds > 0;
    if (control->has_race && atomic_exchange(&control->has_race, false))
        pacing->racing_rounds = 2;
    allow_for_race(ledger,
                   pacing->racing_rounds ? 2 : 0); /* a trigger may not wait for the review */
    control->ticks_per_us = (uint32_t)(1000 / ledger->clock.ns_per_tick);
    control->events_per_sample =
        (uint32_t)MIN(LEAST_EVENTS_PER_SAMPLE + ledger->timeline.allocs / SAMPLES_OF_A_RUN,
                      MOST_EVENTS_PER_SAMPLE);
    wire_tick(control, WIRE_RECORDER_TICK);
    pacing->tick_time = clock_now(&ledger->clock) - ledger->clock.start_ticks;
}

void pacing_pass_death(struct ledger *ledger, const struct stream *survivor)
{
    allow_for_race(ledger, survivor->unstamped.bytes > 0);
}

void pacing_allow(struct stream *stream, uint32_t bytes)
{
    _Atomic uint32_t *allowed = &stream->reader.ring->run_bytes;
    if (atomic_load_explicit(allowed, memory_order_relaxed) != bytes)
        *allowed = bytes;
}

void pacing_review(struct pacing *pacing, struct ledger *ledger, const struct image *image,
                   struct stream *const *streams, size_t count)
{
    uint64_t busy = 0;
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = streams[i];
        unstamped_end(&stream->unstamped, pacing->tick_time);
        ledger->spacetime_margin += stream->unstamped.byte_ticks;
        stream->unstamped.byte_ticks = 0;
        busy += stream->has_used_heap;
    }
    pacing->busy_streams += busy;
    if (pacing->racing_rounds)
        allow_for_race(ledger, pacing->busy_streams);

    /* While nothing happens the recorder sleeps for longer, and so ticks seldom. A sampled
     * heap's allocations take no zone away, so its events would lose their order. And what a
     * JIT compiler's address means depends on the very time of an event. */
    bool may_skip = image && !ledger->settings.sample_bytes && !image->code_time_ns &&
                    (busy || pacing->idle_rounds < MAX_IDLE_ROUNDS) &&
                    ledger->spacetime_margin * SPACETIME_PER_MARGIN <= pacing->byte_ticks;
    uint64_t bytes =
        may_skip ? image->tally.levels[SPACE_HEAP].live / HEAP_PER_RUN / MAX(busy, 1) : 0;
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = streams[i];
        stream->has_been_busy |= stream->bytes_read >= BUSY_BYTES;
        pacing_allow(stream, stream->has_been_busy ? (uint32_t)MIN(bytes, WIRE_RUN_BYTES) : 0);
        stream->has_used_heap = false;
    }
}
