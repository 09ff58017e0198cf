/* One thread's calls go through a real stamper and ring, at times that the test chooses. The bins
 * of lifetimes must be those of the true times, to one percentage point. */
#include "record/rig.h"

#include "base/memory.h"
#include "wire/stamper.h"

#include <math.h>
#include <sys/param.h>
#include <sys/syscall.h>

#define NS_PER_TICK 0.41

enum { ROUND_NS = 1000000, BLOCK_BYTES = 32, BALLAST = 4 << 20 };
enum { EVEN_START = 251 * BLOCK_TIME_STEP }; /* the stamper draws from the clock modulo 251 */

/* The test's thread has a clock of its own, so that a seed decides everything. */
static _Thread_local uint64_t virtual_ticks;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!virtual_ticks || clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = timespec_of(virtual_ticks);
    return 0;
}

static struct world {
    struct rig rig;
    struct rig_thread ring;
    struct stamper stamper;
    struct zone_owner zones[WIRE_ZONES];
    bool remembers[KNOWN_SLOTS];
    pid_t pid;
    struct map births;             /* address → ticks */
    uint64_t next_round, readings; /* the second since time last passed */
    uint64_t lifetimes[LIFETIME_BINS], frees, events, stamps;
} world;

/* The stamper waits for a new reading, but that must not make the timed blocks live longer. */
static uint64_t read_clock(void)
{
    return virtual_ticks + world.readings++;
}

static void pass_ns(double ns)
{
    uint64_t until = virtual_ticks + (uint64_t)(ns / NS_PER_TICK);
    for (; world.next_round <= until; world.next_round += (uint64_t)(ROUND_NS / NS_PER_TICK)) {
        virtual_ticks = MAX(virtual_ticks, world.next_round);
        drain_round(&world.rig.drain);
    }
    virtual_ticks = until;
    world.readings = 0;
}

static void send_event(enum wire_kind kind, uint64_t value, uint64_t bytes, const uint64_t *body,
                       size_t words)
{
    struct ring_writer *writer = &world.ring.writer;
    assert_non_null(ring_reserve(writer, (2 + words) * sizeof(uint64_t)));
    uint64_t head = writer->head;
    uint64_t *event = stamper_begin(&world.stamper, writer, kind, value, bytes);
    for (size_t i = 0; i < words; i++)
        event[1 + i] = body[i];
    world.events++;
    world.stamps += writer->head != head;
    ring_commit(writer, (1 + words) * sizeof(uint64_t));
}

static void allocate(uint64_t address, uint64_t size, uint32_t site)
{
    if (site < KNOWN_SLOTS && world.remembers[site]) {
        send_event(WIRE_ALLOCATE_KNOWN, address, size, (uint64_t[]){size << WIRE_KNOWN_BITS | site},
                   1);
    } else {
        send_event(WIRE_ALLOCATE, address, size,
                   (uint64_t[]){size, (uint64_t)1 << 32, RIG_MODULE_START + 1 + site}, 3);
        if (site < KNOWN_SLOTS) {
            send_event(WIRE_REMEMBER, site, 0, NULL, 0);
            world.remembers[site] = true;
        }
    }
    map_put(&world.births, address, virtual_ticks);
}

static void release(uint64_t address)
{
    uint64_t born = map_remove(&world.births, address);
    if (!born)
        return;
    send_event(WIRE_FREE, address, BLOCK_BYTES, NULL, 0);
    unsigned bin = 0;
    while (bin < LIFETIME_BINS - 1 &&
           (double)(virtual_ticks - born) * NS_PER_TICK > (double)lifetime_limit_ns(bin))
        bin++;
    world.lifetimes[bin]++;
    world.frees++;
}

static void begin_world(void)
{
    memset(&world, 0, sizeof world);
    world.next_round = virtual_ticks = monotonic_ns() / EVEN_START * EVEN_START;
    rig_open(&world.rig);
    world.rig.ledger.clock.ns_per_tick = NS_PER_TICK;
    world.pid = rig_start_process();
    rig_open_ring(&world.rig, &world.ring, 1, world.pid);
    world.ring.writer.span = WIRE_BUFFER_BYTES; /* so that it never waits */
    stamper_start(&world.stamper, &world.ring.writer, 0, world.zones,
                  (struct stamper_clock){read_clock, true}, NULL);
    union {
        union wire_metadata metadata;
        uint64_t words[16];
    } message = {.metadata.thread.tid = INT32_MAX};
    send_event(WIRE_THREAD_BEGIN, sizeof(struct wire_thread), 0, message.words,
               sizeof(struct wire_thread) / sizeof(uint64_t));
    message.metadata.module =
        (struct wire_module){.start = RIG_MODULE_START, .end = RIG_MODULE_END, .path = "/program"};
    send_event(WIRE_MODULE, sizeof message.words, 0, message.words, COUNT_OF(message.words));
    allocate(BALLAST, BALLAST, 0);
}

/* Gives the error of each bin, in percentage points of all freed blocks. */
static void end_world(double errors[LIFETIME_BINS])
{
    pass_ns(2 * ROUND_NS);
    const struct image *image = world.rig.ledger.lineage.running.items[0];
    for (unsigned bin = 0; bin < LIFETIME_BINS; bin++) {
        double found = 0;
        VEC_EACH (site, image->tally.sites)
            found += (double)site_lifetimes_in(site, bin);
        errors[bin] = 100 * (found - (double)world.lifetimes[bin]) / (double)world.frees;
    }
    rig_close(&world.rig);
    map_free(&world.births);
    virtual_ticks = 0;
    rig_kill_process(world.pid);
}

/* Blocks live for `span` calls of malloc, and as many of free. */
struct habits {
    unsigned span, blocks;
    double step_ns;        /* from one call to the next, on average */
    double slow_factor;    /* every other phase is so much slower */
    unsigned blocks_a_nap; /* after so many the thread does something else; 0 for never */
};

/* Returns the share of events that had a stamp. */
static double check_habits(struct habits habits, uint64_t seed)
{
    enum {
        STEADY_BLOCKS = 10,
        PHASE_BLOCKS = 700,
        NAP_NS = 150000,
        INTERRUPT_NS = 40000,
        SITES = 3
    };
    begin_world();
    uint64_t next_interrupt = virtual_ticks;
    double pace = 1;
    for (unsigned i = 0; i < habits.blocks; i++) {
        if (i % STEADY_BLOCKS == 0)
            pace = 0.7 + (double)random_below(&seed, 600) / 1000;
        double step_ns = habits.step_ns * pace * (i / PHASE_BLOCKS % 2 ? habits.slow_factor : 1);
        uint64_t address = 2 * BALLAST + i % habits.span * BLOCK_BYTES;
        release(address);
        pass_ns(step_ns * (0.5 + (double)random_below(&seed, 1000) / 1000));
        allocate(address, BLOCK_BYTES, 1 + i % SITES);
        pass_ns(step_ns * (0.5 + (double)random_below(&seed, 1000) / 1000));
        if (habits.blocks_a_nap && i % habits.blocks_a_nap == 0)
            pass_ns(NAP_NS);
        if (virtual_ticks >= next_interrupt) {
            pass_ns(INTERRUPT_NS);
            next_interrupt = world.next_round + random_below(&seed, ROUND_NS);
        }
    }
    double errors[LIFETIME_BINS];
    end_world(errors);
    for (unsigned bin = 0; bin < LIFETIME_BINS; bin++)
        if (fabs(errors[bin]) > 1)
            fail_msg("bin %u is off by %.2f points", bin, errors[bin]);
    return (double)world.stamps / (double)world.events;
}

TEST(blocks_that_live_for_about_a_microsecond)
{
    for (uint64_t step_ns = 90; step_ns <= 130; step_ns += 20)
        check_habits((struct habits){5, 300000, (double)step_ns, 1, 0}, step_ns);
}

TEST(phases_of_different_speeds)
{
    check_habits((struct habits){2, 400000, 200, 3, 0}, 2);
}

TEST(a_short_run)
{
    check_habits((struct habits){5, 20000, 110, 1, 0}, 1);
}

TEST(naps_between_quick_bursts)
{
    for (unsigned blocks = 100; blocks <= 3200; blocks *= 2)
        check_habits((struct habits){24, 100000, 30, 1, blocks}, blocks);
}

TEST(interrupts_do_not_end_the_runs)
{
    assert_true(check_habits((struct habits){5, 1000000, 30, 1, 0}, 1) < 0.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_that_live_for_about_a_microsecond),
        cmocka_unit_test(phases_of_different_speeds),
        cmocka_unit_test(a_short_run),
        cmocka_unit_test(naps_between_quick_bursts),
        cmocka_unit_test(interrupts_do_not_end_the_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
