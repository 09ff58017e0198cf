#include "wire/stamper.h"

#include <sys/param.h>

enum {
    /* A claim moves a cache line or two between processors, so it is tried at only so many stamps.
     */
    CLAIM_PERIOD = 64,
    PROBE_PERIOD = 4, /* of the claims that follow a lost turn */
    PROBE_READS = 32, /* of the clock: under a microsecond */

    /* Runs are kept at about this length, so reading the clock takes under 1% of the time. */
    RUN_MICROSECONDS = 2,
    RUN_STEP = 12, /* bytes of a ring: an allocation and a free take twice as many */
    MAX_RUN_LENGTH = 64 * RUN_STEP,

    /* Nobody can tell where in a run a long gap was, so some of its blocks get a wrong lifetime.
     * They stay under 1% if there is a gap in at most one of so many runs, as with interrupts.
     * Where gaps are more frequent, all events get stamps for a while after each. */
    LONG_GAP_MICROSECONDS = 24,
    RUNS_PER_GAP = 128,
    MOST_GAP_DEBT = 3 * RUNS_PER_GAP,
    LEAST_CALM_STAMPS = 512,

    /* Now and then so many events in a row are a sample of the shortest lifetimes. Those that lead
     * up to them for a microsecond or more have stamps too, so that the births are known. */
    SAMPLE_STAMPS = 48,
    LEAD_STAMPS = 56,
};

void stamper_start(struct stamper *stamper, const struct ring_writer *writer, uint32_t slot,
                   struct zone_owner zones[WIRE_ZONES], struct stamper_clock clock,
                   struct stamper *outer)
{
    struct wire_control *control = writer->control;
    struct zone_owner *last_zone = stamper->zones == zones ? stamper->last_zone : NULL;
    *stamper = (struct stamper){
        .watched = &control->turn,
        .expected = UINT32_MAX, /* which no turn is, so that the first stamp looks at everything */
        .tag = slot + 1,
        .zones = zones,
        .last_zone = last_zone ? last_zone : zones,
        .gap_debt = MOST_GAP_DEBT,
        .tick = ~control->tick,
        .outer = outer,
        .clock = clock,
        .writer = writer,
    };
}

/* A bare read of the counter can run before earlier instructions, and takes half as long. */
static inline uint64_t read_clock(const struct stamper *stamper, bool is_fenced)
{
    if (__builtin_expect(stamper->clock.read != NULL, 0))
        return stamper->clock.read();
    return is_fenced ? counter_ordered() : counter_unordered();
}

/* The processor cannot load the word before it has the reading. */
static inline uint32_t load_after(const _Atomic uint32_t *word, uint64_t ticks)
{
    uint64_t same = ticks;
    __asm__("" : "+r"(same));
    return atomic_load_explicit(word + (same - ticks), memory_order_relaxed);
}

static inline bool owns_zones(const struct stamper *stamper, const struct zone_owner *zone,
                              bool obtains, uint64_t after)
{
    return load_after(&zone->tag, after) == stamper->tag &&
           (!obtains || load_after(&stamper->last_zone->tag, after) == stamper->tag);
}

static inline bool is_undisturbed(const struct stamper *stamper, const struct zone_owner *zone,
                                  bool obtains, uint64_t after)
{
    return owns_zones(stamper, zone, obtains, after) &&
           load_after(stamper->watched, after) == stamper->expected;
}

/* Whoever claims the word after this reads the clock after `ticks`. */
static void take_away(_Atomic uint32_t *word, uint32_t own_tag, uint64_t ticks)
{
    uint32_t tag = load_after(word, ticks);
    if (tag && tag != own_tag)
        *word = 0;
}

/* Where threads take turns, however fast, no other one has an event while this call lasts. */
static bool sees_race(const struct stamper *stamper, uint32_t tick)
{
    const struct wire_control *control = stamper->writer->control;
    for (int i = 0; i < PROBE_READS; i++)
        if (load_after(&control->turn, read_clock(stamper, true)) != stamper->tag)
            return control->tick == tick;
    return false;
}

static void claim_turn(struct stamper *stamper, uint32_t tick, bool has_raced)
{
    struct wire_control *control = stamper->writer->control;
    if (atomic_exchange(&control->turn, stamper->tag) == stamper->tag)
        return;
    bool is_suspect = has_raced || ++stamper->contested_turns % PROBE_PERIOD == 0;
    if (is_suspect && sees_race(stamper, tick)) {
        stamper->is_racing = true;
        control->has_race = true;
    }
}

/* For a thread that lacks a zone or the turn, or has missed a tick. */
static __attribute__((noinline)) enum wire_kind
stamp_in_order(struct stamper *stamper, struct zone_owner *zone, bool obtains, uint64_t *ticks)
{
    struct wire_control *control = stamper->writer->control;
    uint32_t tick = control->tick;
    bool had_zone = zone->tag == stamper->tag;
    bool has_raced = stamper->is_racing && tick != stamper->tick;
    bool resumes = stamper->run_end && had_zone && tick != stamper->tick && !control->turn;
    bool claims = has_raced ||
                  ((resumes || ++stamper->unowned_stamps % CLAIM_PERIOD == 0) && !stamper->outer);
    if (claims) {
        stamper->is_racing &= !has_raced;
        stamper->ticks_per_us = control->ticks_per_us;
        if (!had_zone)
            zone->tag = stamper->tag;
        if (!stamper->is_racing)
            claim_turn(stamper, tick, has_raced);
        if (!stamper->is_racing) /* a tick from before the claim has not taken the turn away */
            tick = control->tick;
    }
    uint32_t previous_tick = stamper->tick;
    stamper->tick = tick;
    stamper->watched = stamper->is_racing ? &control->tick : &control->turn;
    stamper->expected = stamper->is_racing ? tick : stamper->tag;

    uint64_t before = read_clock(stamper, claims || stamper->clock.is_fenced);
    /* A coarse clock could give the same reading to the previous owner's last event. */
    for (*ticks = before; claims && *ticks == before;)
        *ticks = read_clock(stamper, true);
    take_away(&zone->tag, stamper->tag, *ticks);
    /* The previous block is no longer temporary, whoever frees it. */
    struct stamper *threads = stamper->outer ? stamper->outer : stamper;
    if (obtains && threads->last_zone)
        take_away(&threads->last_zone->tag, stamper->tag, *ticks);
    if (obtains && stamper->outer)
        threads->last_zone = zone;
    if (!stamper->is_racing)
        take_away(&control->turn, stamper->tag, *ticks);
    bool has_passed_barrier =
        (load_after(&control->tick, *ticks) ^ previous_tick) % WIRE_RECORDER_TICK;
    return had_zone && owns_zones(stamper, zone, obtains, *ticks) && !has_passed_barrier
               ? WIRE_STAMP_OWNED
               : WIRE_STAMP;
}

static void pass_long_gap(struct stamper *stamper)
{
    stamper->gap_debt += RUNS_PER_GAP;
    if (stamper->gap_debt <= MOST_GAP_DEBT)
        return;
    stamper->gap_debt = MOST_GAP_DEBT;
    stamper->calm_left = MAX(LEAST_CALM_STAMPS, stamper->run_length / RUN_STEP * RUNS_PER_GAP / 2);
    stamper->run_length /= 2;
}

static inline void begin_run(struct stamper *stamper, uint64_t gap)
{
    const struct ring_writer *writer = stamper->writer;
    uint32_t length = stamper->run_length;
    length = gap > (uint64_t)RUN_MICROSECONDS * stamper->ticks_per_us
                 ? length / 4 * 3
                 : MIN(length + RUN_STEP, MAX_RUN_LENGTH);
    stamper->run_length = length;
    stamper->gap_debt -= stamper->gap_debt > 0;
    stamper->run_start = writer->head + sizeof(struct wire_event);
    uint32_t bytes = atomic_load_explicit(&writer->ring->run_bytes, memory_order_relaxed);
    stamper->bytes_left = MIN(bytes, WIRE_RUN_BYTES);
    if (bytes)
        stamper->run_end = MIN(writer->head + 2 * sizeof(struct wire_event) + length,
                               writer->limit - sizeof(struct wire_known_call));
}

/* Decides whether a run follows a stamp. Returns whether its event is in a sample. Those are spaced
 * by events: spaced by time, they would favour the slow phases. */
static inline bool pass_stamp(struct stamper *stamper, uint64_t ticks)
{
    uint64_t gap = ticks - stamper->ticks;
    stamper->ticks = ticks;
    if (stamper->run_end) /* a wrap moves the head far */
        stamper->until_sample -= (int64_t)MIN(stamper->writer->head - stamper->run_start,
                                              stamper->run_length + 4 * RUN_STEP);
    stamper->run_end = 0;
    if (gap >= (uint64_t)LONG_GAP_MICROSECONDS * stamper->ticks_per_us) {
        pass_long_gap(stamper);
    } else if (stamper->calm_left) {
        stamper->calm_left--;
    } else if (stamper->sample_left) {
        return --stamper->sample_left < SAMPLE_STAMPS;
    } else if (stamper->until_sample < 0) {
        /* The clock's last digits keep the samples out of step with the program's loops. */
        uint64_t mean = (uint64_t)stamper->writer->control->events_per_sample * RUN_STEP;
        stamper->until_sample = (int64_t)(mean / 2 + mean * (ticks % 251) / 251);
        stamper->sample_left = LEAD_STAMPS + SAMPLE_STAMPS;
    } else {
        begin_run(stamper, gap);
    }
    return false;
}

uint64_t stamper_stamp_heap(struct stamper *stamper, uint64_t address, bool obtains)
{
    struct zone_owner *zone = &stamper->zones[wire_zone(address)];
    enum wire_kind kind = WIRE_STAMP_CONTINUED;
    uint64_t ticks;
    /* An owner may use any time since its claim, so an early reading does no harm. */
    if (!is_undisturbed(stamper, zone, obtains, 0) ||
        !is_undisturbed(stamper, zone, obtains, ticks = read_clock(stamper, false)))
        kind = stamp_in_order(stamper, zone, obtains, &ticks);
    if (obtains)
        stamper->last_zone = zone;
    if (pass_stamp(stamper, ticks) && kind == WIRE_STAMP_CONTINUED)
        kind = WIRE_STAMP_SAMPLE;
    return wire_head(kind, wire_rank(ticks, obtains));
}

uint64_t stamper_stamp_other(struct stamper *stamper, enum wire_kind kind)
{
    uint64_t ticks = read_clock(stamper, stamper->clock.is_fenced);
    stamper->run_end = 0;
    if (wire_is_barrier(kind))
        wire_tick(stamper->writer->control, WIRE_BARRIER_TICK);
    return wire_head(WIRE_STAMP, wire_rank(ticks, wire_obtains(kind)));
}
