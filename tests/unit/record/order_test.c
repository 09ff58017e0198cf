/* Simulated threads report through real stampers and rings, with lanes on other threads. The totals
 * must match those of a ledger that has every event in its true order and at its true time. */
#include "record/rig.h"

#include "base/memory.h"
#include "wire/stamper.h"

#include <math.h>
#include <sys/param.h>
#include <sys/syscall.h>

enum {
    PROCESSES = 2,
    THREADS = 3, /* in each */
    ACTORS = PROCESSES * THREADS,
    STACKS = 5,
    PLACES = 48, /* for blocks, in each thread's zone */
    BALLAST = 4 << 20,
    STEPS = 120000,
};

/* The test's thread has a clock of its own, so that a seed decides everything. */
static _Thread_local uint64_t virtual_ns;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!virtual_ns || clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = timespec_of(++virtual_ns);
    return 0;
}

struct totals {
    uint64_t live, allocs, bytes, temporary, reallocs, at_peak, at_own_peak;
    double spacetime;
};

struct place {
    struct actor *owner; /* of its block; NULL if it has none */
    struct totals *site;
    uint64_t size, born;
    bool is_in_use; /* by a call that is under way */
};

struct reporter {
    struct rig_thread ring;
    struct stamper stamper;
    bool remembers[STACKS];
};

struct actor {
    struct reporter outer, handler, *reporter;
    unsigned process, number;
    struct place *last_block;
    struct totals sites[STACKS];
    bool is_in_call;
};

struct habits {
    unsigned turn_length; /* calls, at most */
    unsigned own_ratio;   /* one call in so many is about another's zone, and one a handler's */
    bool races;           /* threads make calls during each other's */
    bool grows;
};

static struct world {
    struct rig rig;
    struct habits habits;
    uint64_t seed;
    pid_t pids[PROCESSES];
    struct zone_owner zones[PROCESSES][WIRE_ZONES];
    struct place places[PROCESSES][THREADS][PLACES];
    struct actor actors[ACTORS];
    uint64_t live[PROCESSES], own_peaks[PROCESSES], peak;
    uint64_t lifetimes[LIFETIME_BINS];
    uint64_t events, stamps, step, next_round_ns;
} world;

static bool one_in(uint64_t count)
{
    return !random_below(&world.seed, count);
}

static void make_call(struct actor *actor);

/* Rounds come at any moment, also in the middle of a call. */
static void let_recorder_run(void)
{
    if (virtual_ns < world.next_round_ns)
        return;
    world.next_round_ns = virtual_ns + 100000 + random_below(&world.seed, 500000);
    drain_round(&world.rig.drain);
}

static uint64_t read_clock(void)
{
    struct actor *other = &world.actors[random_below(&world.seed, ACTORS)];
    if (world.habits.races && !other->is_in_call && one_in(8))
        make_call(other);
    uint64_t now = monotonic_ns();
    let_recorder_run();
    return now;
}

static void look_for_peaks(unsigned process)
{
    uint64_t all = world.live[0] + world.live[1];
    for (struct actor *actor = world.actors; actor < world.actors + ACTORS; actor++)
        for (struct totals *site = actor->sites; site < actor->sites + STACKS; site++) {
            if (all > world.peak)
                site->at_peak = site->live;
            if (actor->process == process && world.live[process] > world.own_peaks[process])
                site->at_own_peak = site->live;
        }
    world.peak = MAX(world.peak, all);
    world.own_peaks[process] = MAX(world.own_peaks[process], world.live[process]);
}

static double time_so_far(void)
{
    return (double)(virtual_ns - world.rig.ledger.clock.start_ns);
}

static void send_event(struct actor *actor, enum wire_kind kind, uint64_t value, uint64_t bytes,
                       const uint64_t *body, size_t words)
{
    struct ring_writer *writer = &actor->reporter->ring.writer;
    assert_non_null(ring_reserve(writer, (2 + words) * sizeof(uint64_t)));
    uint64_t head = writer->head;
    uint64_t *event = stamper_begin(&actor->reporter->stamper, writer, kind, value, bytes);
    for (size_t i = 0; i < words; i++)
        event[1 + i] = body[i];
    world.events++;
    world.stamps += writer->head != head;
    let_recorder_run();
    ring_commit(writer, (1 + words) * sizeof(uint64_t));
}

static uint64_t address_of(const struct place *place)
{
    size_t index = (size_t)(place - &world.places[0][0][0]) % (THREADS * PLACES);
    return (index / PLACES + 1) << WIRE_ZONE_BITS | index % PLACES * 48;
}

static void allocate(struct actor *actor, struct place *place, uint64_t size, bool is_realloc)
{
    unsigned stack = random_below(&world.seed, STACKS);
    if (actor->reporter->remembers[stack] && !one_in(10)) {
        send_event(actor, WIRE_ALLOCATE_KNOWN, address_of(place), size,
                   (uint64_t[]){size << WIRE_KNOWN_BITS | stack}, 1);
    } else {
        send_event(actor, WIRE_ALLOCATE, address_of(place), size,
                   (uint64_t[]){size, (uint64_t)1 << 32, RIG_MODULE_START + 1 + stack}, 3);
        send_event(actor, WIRE_REMEMBER, stack, 0, NULL, 0);
        actor->reporter->remembers[stack] = true;
    }
    struct totals *site = &actor->sites[stack];
    *place = (struct place){actor, site, size, virtual_ns, true};
    actor->last_block = place;
    site->allocs++;
    site->bytes += size;
    site->reallocs += is_realloc;
    site->live += size;
    site->spacetime -= (double)size * time_so_far();
    world.live[actor->process] += size;
    look_for_peaks(actor->process);
}

static void release(struct actor *actor, struct place *place, enum wire_kind kind)
{
    send_event(actor, kind, address_of(place), kind == WIRE_FREE ? place->size : STAMPER_ANY_BYTES,
               NULL, 0);
    place->site->temporary += place->owner->last_block == place;
    unsigned bin = 0;
    while (bin < LIFETIME_BINS - 1 && virtual_ns - place->born > lifetime_limit_ns(bin))
        bin++;
    world.lifetimes[bin]++;
    place->site->live -= place->size;
    place->site->spacetime += (double)place->size * time_so_far();
    world.live[actor->process] -= place->size;
    place->owner = NULL;
}

static uint64_t choose_size(void)
{
    uint64_t limit = one_in(300) ? 200000 : 200 + (world.habits.grows ? world.step / 300 : 0);
    return random_below(&world.seed, limit);
}

static void make_call(struct actor *actor)
{
    unsigned zone =
        one_in(world.habits.own_ratio) ? random_below(&world.seed, THREADS) : actor->number;
    struct place *place =
        &world.places[actor->process][zone][1 + random_below(&world.seed, PLACES - 1)];
    struct actor *neighbour = &world.actors[actor->process * THREADS + zone];
    if (neighbour->last_block && one_in(3) &&
        address_of(neighbour->last_block) % (1 << WIRE_ZONE_BITS))
        place = neighbour->last_block;
    /* Whether a block is temporary has no one answer if both threads are in calls at once. */
    struct actor *owner = place->owner ? place->owner : actor;
    if (place->is_in_use || owner->is_in_call)
        return;
    actor->is_in_call = owner->is_in_call = place->is_in_use = true;
    if (one_in(world.habits.own_ratio))
        actor->reporter = &actor->handler;
    if (!place->owner) {
        allocate(actor, place, choose_size(), false);
    } else if (!one_in(12)) {
        release(actor, place, WIRE_FREE);
    } else {
        send_event(actor, WIRE_MOVE_BEGIN, address_of(place), 0, NULL, 0);
        release(actor, place, WIRE_MOVE_REPLACE);
        allocate(actor, place, choose_size(), true);
    }
    actor->reporter = &actor->outer;
    actor->is_in_call = owner->is_in_call = place->is_in_use = false;
}

static void begin_actor(struct actor *actor, unsigned index)
{
    struct rig *rig = &world.rig;
    unsigned process = index / THREADS;
    *actor =
        (struct actor){.reporter = &actor->outer, .process = process, .number = index % THREADS};
    if (!actor->number)
        world.pids[process] = rig_start_process();
    rig_begin_thread(rig, &actor->outer.ring, 1 + process, world.pids[process], index);
    if (!actor->number)
        rig_introduce(rig, &actor->outer.ring, "program");
    rig_open_ring(rig, &actor->handler.ring, 1 + process, world.pids[process]);
    struct wire_thread same = {.tid = INT32_MAX - index};
    rig_send_metadata(rig, &actor->handler.ring, WIRE_THREAD_JOIN, &same, same.name);
    for (unsigned is_handler = 0; is_handler < 2; is_handler++) {
        struct reporter *reporter = is_handler ? &actor->handler : &actor->outer;
        reporter->ring.writer.span = WIRE_BUFFER_BYTES; /* so that it never waits */
        stamper_start(&reporter->stamper, &reporter->ring.writer, 2 * index + is_handler,
                      world.zones[process], (struct stamper_clock){read_clock, true},
                      is_handler ? &actor->outer.stamper : NULL);
    }
}

static void begin_world(uint64_t seed, struct habits habits)
{
    memset(&world, 0, sizeof world);
    world.seed = seed;
    world.habits = habits;
    virtual_ns = monotonic_ns();
    rig_open(&world.rig);
    world.rig.ledger.timeline.allocs = 1 << 19; /* early in a run, most events would have stamps */
    struct lanes *lanes = &world.rig.drain.lanes;
    lanes->is_wanted = true;
    lanes->least_bytes = seed % 4 ? 64 : SIZE_MAX;
    lanes->bytes_for_workers = 0;
    lanes->most_workers = seed % 2 * 2;
    for (unsigned i = 0; i < ACTORS; i++)
        begin_actor(&world.actors[i], i);
    world.habits.races = false;
    for (struct actor *actor = world.actors; actor < world.actors + ACTORS; actor += THREADS)
        allocate(actor, &world.places[actor->process][0][0], BALLAST, false);
    world.habits = habits;
}

static void mark(struct actor *actor)
{
    actor->is_in_call = true;
    send_event(actor, WIRE_MARK, 2 * sizeof(uint64_t), 0, (uint64_t[]){0, 'm'}, 2);
    actor->is_in_call = false;
}

static void play(void)
{
    while (world.step < STEPS) {
        struct actor *actor = &world.actors[random_below(&world.seed, ACTORS)];
        for (uint64_t left = 1 + random_below(&world.seed, world.habits.turn_length); left--;) {
            virtual_ns += one_in(20000) ? 200000 : random_below(&world.seed, 50);
            world.step++;
            make_call(actor);
            if (one_in(20000))
                mark(actor);
        }
    }
    drain_round(&world.rig.drain);
}

static const struct totals *model_of(const struct image *image, const struct site *site)
{
    const struct stacks *stacks = &world.rig.ledger.stacks;
    uint32_t location = stacks->tree.nodes.items[site->stack].location;
    unsigned actor = (unsigned)(image->tally.threads.items[site->thread].name[0] - '0');
    return &world.actors[actor].sites[stacks->locations.items[location].address - RIG_MODULE_START];
}

static void assert_near(uint64_t value, uint64_t truth, uint64_t margin)
{
    assert_in_range(value + margin, truth, truth + 2 * margin);
}

static void compare(void)
{
    const struct ledger *ledger = &world.rig.ledger;
    const struct level *tree = &ledger->tree[SPACE_HEAP];
    uint64_t margin = ledger->race_margin_bytes, allocs = 0, true_allocs = 0, shares = 0;
    assert_in_range(margin, 0, world.habits.races ? 2 * ACTORS * WIRE_RUN_BYTES : 0);
    assert_near(tree->peak, world.peak, margin);
    uint64_t lifetimes[LIFETIME_BINS] = {0};
    double spacetime = 0, error = 0, bytes = 0;
    VEC_EACH (item, ledger->lineage.running) {
        const struct image *image = *item;
        const struct level *own = &image->tally.levels[SPACE_HEAP];
        ledger_check(ledger, image);
        assert_int_equal(image->unknown_frees + image->missed_frees, 0);
        assert_near(own->peak, world.own_peaks[image->identity.image_id - 1], margin);
        VEC_EACH (site, image->tally.sites) {
            const struct totals *model = model_of(image, site);
            assert_int_equal(site->live, model->live);
            assert_int_equal(site->allocs, model->allocs);
            assert_int_equal(site->bytes, model->bytes);
            assert_int_equal(site->temporary, model->temporary);
            assert_int_equal(site_read_extras(site)->reallocs, model->reallocs);
            if (!world.habits.races) {
                assert_int_equal(peak_share_bytes(site->tree_share, site->live, tree),
                                 model->at_peak);
                assert_int_equal(peak_share_bytes(site->own_share, site->live, own),
                                 model->at_own_peak);
            }
            shares += peak_share_bytes(site->tree_share, site->live, tree);
            allocs += site->allocs;
            for (unsigned bin = 0; bin < LIFETIME_BINS; bin++)
                lifetimes[bin] += site_lifetimes_in(site, bin);
            bytes += (double)site->bytes;
            double found = (double)(site->spacetime + (__uint128_t)site->live * ledger->now);
            spacetime += found;
            error += found - (model->spacetime + (double)model->live * (double)ledger->now);
        }
    }
    for (size_t i = 0; i < ACTORS * STACKS; i++)
        true_allocs += world.actors[i / STACKS].sites[i % STACKS].allocs;
    assert_int_equal(allocs, true_allocs);
    assert_int_equal(shares, tree->peak);
    /* Races are played inside readings of the clock, so they would slow the timed blocks alone. */
    for (unsigned bin = 0; bin < LIFETIME_BINS && !world.habits.races; bin++)
        assert_near(lifetimes[bin], world.lifetimes[bin], allocs / 50);
    /* The model's time is the end of a call, and a stamp is from within it. */
    assert_true(fabs(error) <= ledger->spacetime_margin + 100 * bytes);
    assert_true(ledger->spacetime_margin <= spacetime / 100);
}

/* Returns the share of events that had a stamp. */
static double run_world(uint64_t seed, struct habits habits)
{
    begin_world(seed, habits);
    play();
    compare();
    bool has_raced = world.rig.ledger.race_margin_bytes;
    assert_true(has_raced == habits.races);
    rig_close(&world.rig);
    virtual_ns = 0;
    for (size_t i = 0; i < PROCESSES; i++)
        rig_kill_process(world.pids[i]);
    return (double)world.stamps / (double)world.events;
}

TEST(threads_that_take_turns_have_an_exact_peak)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        run_world(seed, (struct habits){4, 50, .grows = seed / 4});
        run_world(seed, (struct habits){200, 5, .grows = seed / 4});
        assert_true(run_world(seed, (struct habits){3000, 3000, .grows = seed / 4}) < 0.6);
    }
}

TEST(threads_that_race_have_exact_totals_and_a_peak_within_its_margin)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        run_world(seed, (struct habits){10, 20, .races = true, .grows = seed / 4});
        run_world(seed, (struct habits){10, 1000, .races = true, .grows = seed / 4});
        assert_true(
            run_world(seed, (struct habits){10, 1000000, .races = true, .grows = seed / 4}) < 0.6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_take_turns_have_an_exact_peak),
        cmocka_unit_test(threads_that_race_have_exact_totals_and_a_peak_within_its_margin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
