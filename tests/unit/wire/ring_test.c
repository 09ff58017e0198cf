#include "unit.h"

#include "wire/event.h"
#include "wire/ring.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct link {
    struct wire_control control;
    struct wire_ring ring;
    struct ring_writer writer;
    struct ring_reader reader;
    uint64_t seed, events, most_words;
    unsigned refusals; /* of 8 requests for the buffer */
    bool shrinks;
    _Alignas(8) uint8_t buffer[WIRE_BUFFER_BYTES];
};

static struct link the_link;

static uint8_t *map_buffer(void *link, uint32_t slot)
{
    (void)slot;
    return ((struct link *)link)->buffer;
}

static bool grow(struct ring_writer *writer)
{
    static unsigned requests;
    if (requests++ % 8 < the_link.refusals)
        return false;
    ring_grow(writer, the_link.buffer);
    return true;
}

static struct link *link_open(void)
{
    struct link *link = memset(&the_link, 0, sizeof the_link);
    link->reader =
        (struct ring_reader){.ring = &link->ring, .source = {map_buffer, .context = link}};
    ring_writer_open(&link->writer, &link->control, &link->ring, &(struct wire_identity){0}, grow);
    return link;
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
    for (uint64_t event = 0; event < link->events; event++) {
        if (!write_event(link, event, random_words(&seed, link->most_words)))
            return NULL;
        if (link->shrinks && event % 997 == 0)
            ring_shrink(&link->writer);
    }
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

TEST(events_arrive_while_a_ring_grows_shrinks_or_stays_small)
{
    enum { MOST_WORDS = RING_SMALL_EVENT_BYTES / 8 };
    for (unsigned refusals = 0; refusals <= 8; refusals += 4) {
        struct link *link = link_open();
        link->refusals = refusals;
        link->shrinks = true;
        uint64_t seed = link->seed = refusals;
        pthread_t writer = start_writer(link, 20000, MOST_WORDS);
        for (uint64_t event = 0; event < link->events; event++)
            read_event(link, event, random_words(&seed, MOST_WORDS));
        assert_true(wrote_all(writer));
        assert_int_equal(link->writer.first_grown != 0, refusals < 8);
    }
}

TEST(a_writer_whose_reader_keeps_up_needs_no_buffer)
{
    struct link *link = link_open();
    for (uint64_t event = 0; event < 5000; event++) {
        assert_true(write_event(link, event, 4));
        read_event(link, event, 4);
        ring_release(&link->reader);
    }
    assert_null(ring_buffer(&link->writer));
}

TEST(a_writer_that_never_waits_keeps_the_room_that_a_large_event_could_not_use)
{
    enum { LARGE_WORDS = 4096 };
    for (uint64_t read = 0; read < 40000; read += 997) {
        struct link *link = link_open();
        link->control.sample_bytes = 1;
        ring_writer_open(&link->writer, &link->control, &link->ring, &(struct wire_identity){0},
                         grow);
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

TEST(a_writer_that_never_waits_grows_its_ring_rather_than_lose_a_burst)
{
    for (uint64_t read = 0; read < 600; read += 7) {
        struct link *link = link_open();
        link->writer.never_waits = true;
        for (uint64_t event = 0; event < read; event++) {
            assert_true(write_event(link, event, 4));
            read_event(link, event, 4);
            ring_release(&link->reader);
        }
        for (uint64_t event = read; event < read + 20000; event++)
            assert_true(write_event(link, event, 4));
        for (uint64_t event = read; event < read + 20000; event++)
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
    const uint64_t heads[] = {16, 33, 3 * (uint64_t)WIRE_BUFFER_BYTES, UINT64_MAX - 7};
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

static void commit_beyond_the_reservation(struct link *link)
{
    ring_reserve(&link->writer, 16);
    ring_commit(&link->writer, WIRE_BUFFER_BYTES);
}

static void read_beyond_the_head(struct link *link)
{
    link->reader.position += 16;
    ring_release(&link->reader);
}

/* Any value of the shared words is the program's fault, and not Cairn's. */
static void scribble_on_both_ends(struct link *link)
{
    uint64_t seed = 1;
    link->writer.never_waits = true;
    for (int i = 0; i < 100000; i++) {
        write_event(link, (uint64_t)i, random_words(&seed, 500));
        if (random_below(&seed, 8) == 0)
            link->ring.head += random_below(&seed, 4 * WIRE_BUFFER_BYTES) - 2 * WIRE_BUFFER_BYTES;
        size_t available;
        if (!ring_refresh(&link->reader))
            ring_discard(&link->reader);
        else if (ring_peek(&link->reader, &available))
            link->reader.position += available;
        ring_release(&link->reader);
        if (random_below(&seed, 8) == 0)
            link->ring.tail += random_below(&seed, 4 * WIRE_BUFFER_BYTES) - 2 * WIRE_BUFFER_BYTES;
    }
}

static bool is_stopped(void (*action)(struct link *))
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGILL, SIG_DFL); /* cmocka has a handler */
        action(link_open());
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status != 0;
}

TEST(invariants_stop_faults_of_the_two_ends_and_nothing_else)
{
    assert_int_equal(is_stopped(commit_beyond_the_reservation), CHECKS_INVARIANTS);
    assert_int_equal(is_stopped(read_beyond_the_head), CHECKS_INVARIANTS);
    assert_false(is_stopped(scribble_on_both_ends));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_of_any_size_arrive_whole_and_in_order),
        cmocka_unit_test(events_arrive_while_a_ring_grows_shrinks_or_stays_small),
        cmocka_unit_test(a_writer_whose_reader_keeps_up_needs_no_buffer),
        cmocka_unit_test(a_writer_that_never_waits_keeps_the_room_that_a_large_event_could_not_use),
        cmocka_unit_test(a_writer_that_never_waits_grows_its_ring_rather_than_lose_a_burst),
        cmocka_unit_test(a_waiting_writer_gives_up_when_the_recorder_dies),
        cmocka_unit_test(a_waiting_writer_gives_up_when_the_recorder_closes),
        cmocka_unit_test(a_head_that_makes_no_sense_is_refused),
        cmocka_unit_test(invariants_stop_faults_of_the_two_ends_and_nothing_else),
        cmocka_unit_test(the_lowest_free_slot_is_claimed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
