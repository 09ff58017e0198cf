#include "unit.h"

#include "wire/event.h"
#include "wire/ring.h"

#include <sched.h>
#include <string.h>

struct link {
    struct wire_control control;
    struct wire_ring ring;
    struct ring_writer writer;
    struct ring_reader reader;
    uint64_t seed, events, most_words;
};

static struct link *link_open(void)
{
    static struct link link;
    memset(&link, 0, sizeof link);
    link.reader.ring = &link.ring;
    ring_writer_open(&link.writer, &link.control, &link.ring, &(struct wire_identity){0});
    return &link;
}

/* Mostly short, as real events are. */
static size_t random_words(uint64_t *seed, uint64_t most)
{
    return 2 + random_below(seed, random_below(seed, 50) && most > 8 ? 8 : most - 1);
}

/* Bodies are full of words that look like WIRE_WRAP. */
static uint64_t word_of(uint64_t event, size_t index)
{
    return index % 2 ? WIRE_WRAP : wire_head(WIRE_FREE, event + index);
}

static bool write_event(struct link *link, uint64_t event, size_t words)
{
    uint64_t *out = ring_reserve(&link->writer, words * 8);
    if (!out)
        return false;
    for (size_t i = 0; i < words; i++)
        out[i] = word_of(event, i);
    ring_commit(&link->writer, words * 8);
    return true;
}

static void read_event(struct link *link, uint64_t event, size_t words)
{
    const uint64_t *in;
    size_t available, wrong = 0;
    while (!(in = ring_peek(&link->reader, &available))) {
        assert_int_equal(available, 0);
        ring_release(&link->reader);
        sched_yield();
        assert_true(ring_refresh(&link->reader));
    }
    assert_true(available >= words * 8);
    for (size_t i = 0; i < words; i++)
        wrong += in[i] != word_of(event, i);
    assert_int_equal(wrong, 0);
    link->reader.position += words * 8;
}

static void *write_events(void *argument)
{
    struct link *link = argument;
    uint64_t seed = link->seed;
    for (uint64_t event = 0; event < link->events; event++)
        if (!write_event(link, event, random_words(&seed, link->most_words)))
            return NULL;
    return link;
}

static pthread_t start_writer(struct link *link, uint64_t events, uint64_t most_words)
{
    link->events = events;
    link->most_words = most_words;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, write_events, link), 0);
    return thread;
}

static bool wrote_all(pthread_t writer)
{
    void *result;
    pthread_join(writer, &result);
    return result;
}

static void wait_until_full(struct link *link)
{
    while (!link->ring.wants_room)
        sched_yield();
}

TEST(events_of_any_size_arrive_whole_and_in_order)
{
    const uint64_t most_words[] = {2, 8, 3000, RING_MAX_EVENT_BYTES / 8};
    for (uint64_t run = 0; run < 8; run++) {
        struct link *link = link_open();
        uint64_t seed = link->seed = run, pace = run, most = most_words[run / 2];
        pthread_t writer = start_writer(link, most > 3000 ? 5000 : 200000, most);
        if (run % 2)
            wait_until_full(link);
        for (uint64_t event = 0; event < link->events; event++) {
            read_event(link, event, random_words(&seed, most));
            if (!random_below(&pace, 100))
                ring_release(&link->reader);
        }
        assert_true(wrote_all(writer));
    }
}

TEST(a_writer_whose_reader_keeps_up_touches_few_pages)
{
    struct link *link = link_open();
    for (uint64_t event = 0; event < 5000; event++) {
        assert_true(write_event(link, event, 4));
        read_event(link, event, 4);
        ring_release(&link->reader);
    }
    for (size_t i = 64 << 10; i < WIRE_RING_BYTES; i += 8)
        assert_int_equal(link->ring.bytes[i], 0);
}

TEST(a_writer_that_never_waits_keeps_the_room_that_a_large_event_could_not_use)
{
    enum { LARGE_WORDS = 4096 };
    for (uint64_t read = 0; read < 40000; read += 997) {
        struct link *link = link_open();
        link->control.sample_bytes = 1;
        ring_writer_open(&link->writer, &link->control, &link->ring, &(struct wire_identity){0});
        uint64_t written = 0;
        for (; written < read; written++) {
            assert_true(write_event(link, written, 4));
            read_event(link, written, 4);
            ring_release(&link->reader);
        }
        while (ring_reserve(&link->writer, LARGE_WORDS * sizeof(uint64_t)))
            assert_true(write_event(link, written++, 4));
        uint64_t refused_at = written;
        while (write_event(link, written, 4))
            written++;
        assert_true(written - refused_at >= LARGE_WORDS / 4 - 1);
        for (uint64_t event = read; event < written; event++)
            read_event(link, event, 4);
    }
}

static void *die_holding_the_lock(void *argument)
{
    struct link *link = argument;
    pthread_mutex_lock(&link->control.recorder_alive);
    wait_until_full(link);
    return NULL;
}

TEST(a_waiting_writer_gives_up_when_the_recorder_dies)
{
    struct link *link = link_open();
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&link->control.recorder_alive, &robust);
    pthread_t recorder;
    assert_int_equal(pthread_create(&recorder, NULL, die_holding_the_lock, link), 0);
    assert_false(wrote_all(start_writer(link, UINT64_MAX, 8)));
    pthread_join(recorder, NULL);
}

TEST(a_waiting_writer_gives_up_when_the_recorder_closes)
{
    struct link *link = link_open();
    pthread_t writer = start_writer(link, UINT64_MAX, 8);
    wait_until_full(link);
    link->control.closed = true;
    assert_false(wrote_all(writer));
}

TEST(a_head_that_makes_no_sense_is_refused)
{
    struct link *link = link_open();
    write_event(link, 0, 4);
    assert_true(ring_refresh(&link->reader));
    const uint64_t heads[] = {16, 33, 2 * (uint64_t)WIRE_RING_BYTES, UINT64_MAX - 7};
    for (size_t i = 0; i < sizeof heads / sizeof *heads; i++) {
        link->ring.head = heads[i];
        assert_false(ring_refresh(&link->reader));
    }
}

TEST(the_lowest_free_slot_is_claimed)
{
    struct wire_control *control = &link_open()->control;
    control->slot_count = 70;
    uint32_t slot;
    for (uint32_t expected = 0; expected < 70; expected++) {
        assert_true(wire_claim_slot(control, &slot));
        assert_int_equal(slot, expected);
    }
    assert_false(wire_claim_slot(control, &slot));
    wire_release_slot(control, 65);
    assert_true(wire_claim_slot(control, &slot));
    assert_int_equal(slot, 65);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_of_any_size_arrive_whole_and_in_order),
        cmocka_unit_test(a_writer_whose_reader_keeps_up_touches_few_pages),
        cmocka_unit_test(a_writer_that_never_waits_keeps_the_room_that_a_large_event_could_not_use),
        cmocka_unit_test(a_waiting_writer_gives_up_when_the_recorder_dies),
        cmocka_unit_test(a_waiting_writer_gives_up_when_the_recorder_closes),
        cmocka_unit_test(a_head_that_makes_no_sense_is_refused),
        cmocka_unit_test(the_lowest_free_slot_is_claimed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
