/* Whatever a program writes to the shared memory, the drain ends and leaves a valid profile. */
#include "record/rig.h"

#include "base/memory.h"
#include "profile/file.h"
#include "record/collector/recording.h"
#include "record/drain/stream.h"

enum { THREADS = 3, SLOTS_WITH_JUNK = 64, NO_SUCH_PID = 1 << 30, PATIENCE_SECONDS = 300 };

/* Well-formed events of every kind, in no sensible order. */
static void send_events(struct rig *rig, struct rig_thread *thread, pid_t pid, uint64_t *seed)
{
    for (int i = 0; i < 10; i++) {
        enum wire_kind kind = WIRE_FREE + random_below(seed, WIRE_SPAWNED - WIRE_FREE + 1);
        uint64_t address = random_below(seed, 8) << 12;
        uint64_t frames[] = {RIG_MODULE_START + 1 + random_below(seed, 4), random_next(seed)};
        struct wire_exec exec = {pid + random_below(seed, 2), random_below(seed, EXEC_VERDICTS),
                                 "x"};
        struct wire_thread other = {.tid = INT32_MAX - random_below(seed, THREADS)};
        struct wire_module module = {.start = address, .end = address << 10, .path = "/plugin"};
        if (kind < WIRE_ALLOCATE)
            rig_send(rig, thread, kind, kind == WIRE_UNSEEN ? 0 : address, NULL, 0);
        else if (kind <= WIRE_IMAGE)
            rig_send_call(rig, thread, kind == WIRE_IMAGE ? WIRE_ALLOCATE : kind, address,
                          random_below(seed, 1 << 15), 0, frames, COUNT_OF(frames));
        else if (kind < WIRE_MODULE)
            rig_send_metadata(rig, thread, kind, &other, other.name);
        else if (kind == WIRE_MODULE)
            rig_send_metadata(rig, thread, kind, &module, module.path);
        else
            rig_send_metadata(rig, thread, kind, &exec, exec.path);
    }
}

/* Flips a few bits, or fills a stretch with random bytes, zeros or ones. */
static void spoil(void *memory, size_t size, uint64_t *seed)
{
    uint8_t *bytes = memory;
    size_t start = random_below(seed, size), length = 1 + random_below(seed, size - start);
    unsigned way = random_below(seed, 8);
    for (size_t i = start; way < 3 && i < start + length; i++)
        bytes[i] = way == 0 ? (uint8_t)random_next(seed) : way == 1 ? 0 : 0xff;
    for (unsigned flips = 3; flips <= way; flips++)
        bytes[random_below(seed, size)] ^= 1 << random_below(seed, 8);
}

static void spoil_something(struct rig *rig, struct rig_thread *thread, uint64_t *seed)
{
    struct wire_control *control = rig->channel.control;
    struct wire_ring *ring = thread->writer.ring;
    uint32_t pid = ring->identity.outer_pid;
    switch (random_below(seed, 8)) {
    case 0:
        spoil(control, offsetof(struct wire_control, claimed), seed);
        break;
    case 1:
        spoil((void *)control->announced, SLOTS_WITH_JUNK / 8, seed);
        control->has_announcements = true;
        break;
    case 2:
        spoil(ring, offsetof(struct wire_ring, bytes), seed);
        if (ring->identity.outer_pid != pid) /* never somebody else's */
            ring->identity.outer_pid |= NO_SUCH_PID;
        break;
    default:
        spoil(thread->writer.bytes, thread->writer.head % WIRE_BUFFER_BYTES, seed);
    }
}

/* Closes the rig. Returns whether a warning has the text. */
static bool finish(struct rig *rig, const char *text)
{
    drain_round(&rig->drain);
    struct snapshot snapshot;
    snapshot_take(&snapshot,
                  &(struct snapshot_sources){&rig->ledger, rig->monitor, .is_final = true});
    struct symbolizer *symbolizer = symbolizer_start();
    symbolizer_feed(symbolizer, &rig->ledger.stacks);
    assert_true(
        symbolizer_wait(symbolizer, snapshot.location_count, PATIENCE_SECONDS * 1000000000ull));
    snapshot_complete(&snapshot, symbolizer, (char *[]){"program", NULL});
    symbolizer_stop(symbolizer);
    struct error error;
    if (!profile_validate(&snapshot.profile, &error))
        fail_msg("%s", error.message);
    bool is_warned = false;
    VEC_EACH (note, snapshot.profile.notes)
        is_warned |= strstr(note->text, text) != NULL;
    profile_free(&snapshot.profile);
    rig_close(rig);
    return is_warned;
}

TEST(junk_leaves_a_valid_profile)
{
    unsigned warned = 0;
    for (uint64_t run = 0; run < 600; run++) {
        uint64_t seed = run;
        struct rig rig;
        struct rig_thread threads[THREADS];
        pid_t pid = rig_start_process();
        rig_open(&rig);
        rig.ledger.settings.sample_bytes = run % 3 ? 0 : 1 << run % 31;
        rig.ledger.settings.cpu = PROFILE_CPU_TIMER;
        for (unsigned i = 0; i < THREADS; i++) {
            rig_begin_thread(&rig, &threads[i], 1 + i / 2, pid, i);
            if (i % 2 == 0)
                rig_introduce(&rig, &threads[i], "program");
            send_events(&rig, &threads[i], pid, &seed);
        }
        if (run % 4 == 0)
            drain_round(&rig.drain);
        for (uint64_t times = 1 + random_below(&seed, 3); times--;)
            spoil_something(&rig, &threads[random_below(&seed, THREADS)], &seed);
        drain_round(&rig.drain);
        if (run % 2) {
            rig_kill_process(pid);
            pid = 0;
        }
        warned += finish(&rig, "overwrote");
        if (pid)
            rig_kill_process(pid);
    }
    assert_true(warned > 100);
}

TEST(prefetching_stays_within_junk_and_passes_over_whole_events)
{
    for (uint64_t run = 0; run < 300; run++) {
        uint64_t seed = run, frames[] = {RIG_MODULE_START + 1, RIG_MODULE_START + 2};
        struct rig rig;
        struct rig_thread thread;
        rig_open(&rig);
        rig_begin_thread(&rig, &thread, 1, getpid(), 0);
        rig_send_call(&rig, &thread, WIRE_ALLOCATE, 4096, 8, 0, frames, 2);
        drain_round(&rig.drain);
        uint64_t start = thread.writer.head;
        for (uint64_t address = 4096; address < 4096 + 10 * 16; address += 16) {
            rig_send(&rig, &thread, WIRE_FREE, address, NULL, 0);
            rig_send_call(&rig, &thread, WIRE_ALLOCATE, address, 8, address / 16 % 3, frames, 2);
        }
        size_t size = thread.writer.head - start;
        uint8_t *events =
            memcpy(xmalloc(size), thread.writer.bytes + start % WIRE_BUFFER_BYTES, size);
        struct stream stream;
        stream_init(&stream, NULL, rig.ledger.lineage.running.items[0], NULL);
        assert_int_equal(
            prefetch_events(&stream, &rig.ledger, stream.image->blocks.zones, events, size), size);
        spoil(events, size, &seed);
        assert_true(prefetch_events(&stream, &rig.ledger, stream.image->blocks.zones, events,
                                    size) <= size);
        stream_free(&stream);
        free(events);
        rig_close(&rig);
    }
}

TEST(a_writer_whose_header_names_a_dead_process_is_not_left_waiting)
{
    struct rig rig;
    struct rig_thread thread;
    rig_open(&rig);
    rig_begin_thread(&rig, &thread, 1, getpid(), 0);
    memset(thread.writer.ring, 0x55, offsetof(struct wire_ring, bytes));
    drain_round(&rig.drain);
    rig_send(&rig, &thread, WIRE_FREE, 16, NULL, 0);
    drain_round(&rig.drain);
    assert_int_equal(thread.writer.ring->tail, thread.writer.head);
    assert_true(finish(&rig, "overwrote"));
}

/* Each of these makes agents stop, or leave children out, without a word. */
TEST(a_changed_setting_is_told)
{
    const size_t offsets[] = {
        offsetof(struct wire_control, version),    offsetof(struct wire_control, clock),
        offsetof(struct wire_control, slot_count), offsetof(struct wire_control, follows_children),
        offsetof(struct wire_control, closed),     offsetof(struct wire_control, recorder_alive),
    };
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        struct rig rig;
        rig_open(&rig);
        ((uint8_t *)rig.channel.control)[offsets[i] + 3] ^= FUTEX_OWNER_DIED >> 24;
        assert_true(finish(&rig, "overwrote"));
    }
}

int main(void)
{
    alarm(PATIENCE_SECONDS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(junk_leaves_a_valid_profile),
        cmocka_unit_test(prefetching_stays_within_junk_and_passes_over_whole_events),
        cmocka_unit_test(a_writer_whose_header_names_a_dead_process_is_not_left_waiting),
        cmocka_unit_test(a_changed_setting_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
