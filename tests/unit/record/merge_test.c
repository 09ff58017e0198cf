/* Orders of events that need a thread to be stopped at one instruction, written out by hand. */
#include "record/rig.h"

#include "wire/stamper.h"

enum { THREADS = 3, MEDIUM = 100 << 10, LARGE = 4 << 20 };

static struct rig rig;
static struct rig_thread threads[THREADS];

static uint64_t address_in(unsigned zone, unsigned place)
{
    return (uint64_t)(zone + 1) << WIRE_ZONE_BITS | place * LARGE;
}

static void send_stamped(unsigned thread, enum wire_kind stamp, enum wire_kind kind, uint64_t value,
                         uint64_t size)
{
    uint8_t *first = ring_next(&threads[thread].writer);
    if (kind == WIRE_ALLOCATE)
        rig_send_call(&rig, &threads[thread], kind, value, size, 0,
                      (uint64_t[]){RIG_MODULE_START + 1}, 1);
    else
        rig_send(&rig, &threads[thread], kind, value, NULL, 0);
    *first = stamp;
}

/* Each thread has used a zone of its own. */
static void begin(bool has_lanes)
{
    rig_open(&rig);
    for (unsigned i = 0; i < THREADS; i++) {
        rig_begin_thread(&rig, &threads[i], 1, getpid(), i);
        if (!i)
            rig_introduce(&rig, &threads[i], "program");
        send_stamped(i, WIRE_STAMP, WIRE_ALLOCATE, address_in(i, 0), 0);
    }
    drain_round(&rig.drain);
    rig.drain.lanes.is_wanted = has_lanes;
    rig.drain.lanes.least_bytes = 0;
}

static struct level finish(void)
{
    drain_round(&rig.drain);
    const struct image *image = rig.ledger.lineage.running.items[0];
    assert_int_equal(image->missed_frees + image->unknown_frees + rig.ledger.lost_events, 0);
    struct level heap = rig.ledger.tree[SPACE_HEAP];
    rig_close(&rig);
    return heap;
}

/* The second thread has read the clock, but has yet to take the zone away. */
TEST(an_address_is_reused_just_before_its_realloc_ends)
{
    for (unsigned i = 0; i < 4; i++) {
        uint64_t old = address_in(0, 1);
        begin(i % 2);
        send_stamped(0, WIRE_STAMP_CONTINUED, WIRE_ALLOCATE, old, i / 2 ? LARGE : 100);
        send_stamped(0, WIRE_STAMP_CONTINUED, WIRE_MOVE_BEGIN, old, 0);
        send_stamped(1, WIRE_STAMP, WIRE_ALLOCATE, old, 7);
        send_stamped(0, WIRE_STAMP_CONTINUED, WIRE_MOVE_REPLACE, old, 0);
        send_stamped(0, WIRE_STAMP, WIRE_ALLOCATE, address_in(0, 2), 200);
        assert_int_equal(finish().live, 207);
    }
}

/* The third thread has stamped its mark, but has yet to tick. */
TEST(an_overlap_during_a_mark_is_not_missed)
{
    begin(true);
    rig_send(&rig, &threads[2], WIRE_MARK, 16, (uint64_t[]){0, 'm'}, 16);
    for (unsigned i = 0; i < 2; i++)
        send_stamped(i, WIRE_STAMP_CONTINUED, WIRE_ALLOCATE, address_in(i, 1), MEDIUM);
    for (unsigned i = 0; i < 2; i++)
        send_stamped(i, WIRE_STAMP_CONTINUED, WIRE_FREE, address_in(i, 1), 0);
    assert_int_equal(finish().peak, 2 * MEDIUM);
}

TEST(an_event_that_a_lane_refuses_waits_for_its_turn)
{
    begin(true);
    send_stamped(1, WIRE_STAMP, WIRE_ALLOCATE, address_in(1, 1), LARGE);
    drain_round(&rig.drain);
    send_stamped(0, WIRE_STAMP_CONTINUED, WIRE_REMEMBER, 0, 0);
    send_stamped(1, WIRE_STAMP_CONTINUED, WIRE_FREE, address_in(1, 1), 0);
    send_stamped(0, WIRE_STAMP_CONTINUED, WIRE_ALLOCATE, address_in(0, 1), LARGE);
    assert_int_equal(finish().peak, LARGE);
}

/* Its allocations take no zone away, so another thread's realloc could count before them. */
TEST(a_sampled_heap_has_no_runs)
{
    for (unsigned is_sampled = 0; is_sampled < 2; is_sampled++) {
        begin(false);
        rig.ledger.settings.sample_bytes = is_sampled;
        send_stamped(0, WIRE_STAMP, WIRE_ALLOCATE, address_in(0, 1), LARGE);
        for (unsigned i = 0; i < 2; i++) {
            for (unsigned events = 0; events < 300; events++) {
                threads[0].unread = 0;
                send_stamped(0, WIRE_STAMP, WIRE_REMEMBER, 0, 0);
            }
            send_stamped(0, WIRE_STAMP, WIRE_ALLOCATE, address_in(0, 2 + i), 1);
            drain_round(&rig.drain);
        }
        assert_int_equal(threads[0].writer.ring->run_bytes == 0, is_sampled);
        finish();
    }
}

/* A thread's stamper starts again at every new module, and its last block stays the same. */
TEST(an_allocation_ends_the_runs_in_the_last_blocks_zone_after_a_restart)
{
    static struct zone_owner zones[WIRE_ZONES];
    struct stamper stamper = {0};
    struct stamper_clock clock = {monotonic_ns, true};
    begin(false);
    stamper_start(&stamper, &threads[0].writer, 0, zones, clock, NULL);
    stamper_stamp_heap(&stamper, address_in(0, 1), true);
    zones[wire_zone(address_in(0, 1))].tag = stamper.tag + 1;
    stamper_start(&stamper, &threads[0].writer, 0, zones, clock, NULL);
    stamper_stamp_heap(&stamper, address_in(1, 1), true);
    assert_int_equal(zones[wire_zone(address_in(0, 1))].tag, 0);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_is_reused_just_before_its_realloc_ends),
        cmocka_unit_test(an_overlap_during_a_mark_is_not_missed),
        cmocka_unit_test(an_event_that_a_lane_refuses_waits_for_its_turn),
        cmocka_unit_test(a_sampled_heap_has_no_runs),
        cmocka_unit_test(an_allocation_ends_the_runs_in_the_last_blocks_zone_after_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
