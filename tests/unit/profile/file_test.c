#include "cairn.pb-c.h"
#include "profile/file.h"
#include "sample_profile.h"

#include <sys/mman.h>
#include <unistd.h>

static int descriptor;
static char path[64];

static int open_scratch_file(__attribute__((unused)) void **state)
{
    descriptor = memfd_create("profile", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return descriptor < 0;
}

static off_t write_afresh(const struct profile *profile)
{
    struct error error;
    assert_int_equal(ftruncate(descriptor, 0), 0);
    assert_true(profile_write(profile, path, &error));
    return lseek(descriptor, 0, SEEK_END);
}

static void assert_refused(const char *cause)
{
    struct profile profile;
    struct error error;
    assert_false(profile_read(&profile, path, &error));
    if (!strstr(error.message, cause))
        fail_msg("'%s' is not in: %s", cause, error.message);
}

#define ASSERT_SAME_TABLE(a, b)              \
    (assert_int_equal((a).count, (b).count), \
     assert_memory_equal((a).items, (b).items, (a).count * sizeof *(a).items))
#define ASSERT_SAME(member) assert_int_equal(read.member, written.member)

TEST(a_profile_comes_back_as_it_was_written)
{
    struct profile written, read;
    struct error error;
    sample_random(&written, 1);
    written.start_unix_ns = UINT64_MAX, written.duration_ns = 2, written.cpu_ns = 3;
    written.peak_ns = 4, written.status = 9, written.lost_events = 5;
    written.ending = PROFILE_ENDING_SIGNAL;
    note_add_subject(notes_add(&written.notes, NOTE_PAUSED, "not \xff UTF-8"), "app");
    struct note *later = notes_add(&written.notes, NOTE_MERGE, "from a later release");
    later->kind = 9999;
    later->gaps = GAP_CPU | GAP_POOLS;
    later->is_from_merge = true;
    written.locations.items[3].module = PROFILE_NONE;
    written.processes.items[1] =
        (struct profile_process){7,
                                 0,
                                 3,
                                 1,
                                 2,
                                 2,
                                 0,
                                 3,
                                 40,
                                 50,
                                 45,
                                 1 << 30,
                                 1 << 29,
                                 PROFILE_ENDING_EXEC,
                                 6,
                                 {1, 99, 9, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 1, 1, 2, 1, 1},
                                 {10, 11, 12},
                                 {41, 42, 43, 44},
                                 5,
                                 1,
                                 1,
                                 1};
    VEC_PUSH(written.accounts, (struct profile_account){1, PAGES_AFTER_FALL, 20,
                                                        written.processes.items[1].breakdown});
    write_afresh(&written);
    assert_true(profile_read(&read, path, &error));

    ASSERT_SAME(accounts.count), ASSERT_SAME(accounts.items->moment);
    ASSERT_SAME(accounts.items->level_ns), ASSERT_SAME(accounts.items->breakdown.arena_tops);
    ASSERT_SAME(processes.items[1].rss_share_bytes);
    ASSERT_SAME(start_unix_ns), ASSERT_SAME(duration_ns), ASSERT_SAME(cpu_ns), ASSERT_SAME(peak_ns);
    ASSERT_SAME(ending), ASSERT_SAME(status), ASSERT_SAME(lost_events);
    ASSERT_SAME(locations.count), ASSERT_SAME(columns.count);
    for (string_id id = 0; id < written.strings.texts.count; id++)
        assert_string_equal(profile_text(&read, id), profile_text(&written, id));
    ASSERT_SAME_TABLE(read.command, written.command);
    ASSERT_SAME(notes.count);
    for (size_t i = 0; i < read.notes.count; i++) {
        ASSERT_SAME(notes.items[i].kind), ASSERT_SAME(notes.items[i].gaps);
        ASSERT_SAME(notes.items[i].is_from_merge);
        assert_string_equal(read.notes.items[i].subjects, written.notes.items[i].subjects);
        assert_string_equal(read.notes.items[i].text, written.notes.items[i].text);
    }
    ASSERT_SAME_TABLE(read.modules, written.modules);
    ASSERT_SAME_TABLE(read.functions, written.functions);
    ASSERT_SAME_TABLE(read.frames, written.frames);
    ASSERT_SAME_TABLE(read.stacks, written.stacks);
    ASSERT_SAME_TABLE(read.rows, written.rows);
    ASSERT_SAME_TABLE(read.histograms.items[0].limits, written.histograms.items[0].limits);
    ASSERT_SAME_TABLE(read.histograms.items[0].cells, written.histograms.items[0].cells);
    for (size_t i = 0; i < read.locations.count; i++) {
        ASSERT_SAME(locations.items[i].module), ASSERT_SAME(locations.items[i].address);
        ASSERT_SAME(locations.items[i].first_frame), ASSERT_SAME(locations.items[i].frame_count);
    }
    for (size_t i = 0; i < 2; i++) {
        ASSERT_SAME(processes.items[i].pid), ASSERT_SAME(processes.items[i].parent);
        ASSERT_SAME(processes.items[i].count), ASSERT_SAME(processes.items[i].name);
        ASSERT_SAME(processes.items[i].command), ASSERT_SAME(processes.items[i].allocator);
        ASSERT_SAME(processes.items[i].title);
        ASSERT_SAME(processes.items[i].start_ns), ASSERT_SAME(processes.items[i].end_ns);
        ASSERT_SAME(processes.items[i].peak_ns), ASSERT_SAME(processes.items[i].max_rss_bytes);
        ASSERT_SAME(processes.items[i].ending), ASSERT_SAME(processes.items[i].status);
        ASSERT_SAME(threads.items[i].process), ASSERT_SAME(threads.items[i].tid);
        ASSERT_SAME(threads.items[i].count), ASSERT_SAME(threads.items[i].name);
        ASSERT_SAME(columns.items[i].name), ASSERT_SAME(columns.items[i].unit);
        assert_memory_equal(read.columns.items[i].values, written.columns.items[i].values,
                            read.rows.count * sizeof(int64_t));
    }
    profile_free(&read);
    profile_free(&written);
}

TEST(metrics_that_are_mostly_zero_come_back_the_same)
{
    uint64_t seed = 5;
    for (uint64_t spacing = 1; spacing < 400; spacing *= 2) {
        struct profile written, read;
        struct error error;
        size_t size;
        sample_random(&written, spacing);
        int64_t *values = profile_add_column(&written, METRIC_CPU, PROFILE_UNIT_MICROSECONDS);
        for (size_t row = 0; row < written.rows.count; row++)
            values[row] = random_below(&seed, spacing) ? 0 : (int64_t)row + 1;
        uint8_t *bytes = profile_encode(&written, &size);
        profile_init(&read);
        assert_true(profile_decode(&read, bytes, size, PROFILE_WHOLE, &error));
        assert_memory_equal(profile_find_column(&read, METRIC_CPU)->values, values,
                            written.rows.count * sizeof *values);
        free(bytes);
        profile_free(&read);
        profile_free(&written);
    }
}

TEST(protobuf_c_reads_the_packed_columns_and_writes_them_back_the_same)
{
    for (uint64_t seed = 1; seed < 20; seed++) {
        struct profile written, read;
        struct error error;
        size_t size, read_size;
        sample_random(&written, seed);
        uint8_t *ours = profile_encode(&written, &size);
        Cairn__Profile *message = cairn__profile__unpack(NULL, size, ours);
        assert_non_null(message);
        assert_int_equal(message->rows->n_stack, written.rows.count);
        assert_int_equal(message->rows->base.n_unknown_fields, 0);
        assert_int_equal(cairn__profile__get_packed_size(message), size);

        uint8_t *theirs = malloc(size);
        profile_init(&read);
        assert_true(profile_decode(&read, theirs, cairn__profile__pack(message, theirs),
                                   PROFILE_WHOLE, &error));
        uint8_t *again = profile_encode(&read, &read_size);
        assert_int_equal(read_size, size);
        assert_memory_equal(again, ours, size);
        free(again);
        free(theirs);
        free(ours);
        cairn__profile__free_unpacked(message, NULL);
        profile_free(&read);
        profile_free(&written);
    }
}

TEST(a_profile_without_rows_is_valid)
{
    struct profile written, read;
    struct error error;
    profile_init(&written);
    profile_add_column(&written, METRIC_PEAK, PROFILE_UNIT_BYTES);
    write_afresh(&written);
    assert_true(profile_read(&read, path, &error));
    assert_non_null(profile_find_column(&read, METRIC_PEAK));
    profile_free(&read);
    profile_free(&written);
}

TEST(every_cut_is_called_a_cut)
{
    struct profile profile;
    sample_random(&profile, 2);
    for (off_t size = write_afresh(&profile); size--;) {
        assert_int_equal(ftruncate(descriptor, size), 0);
        assert_refused(size ? "cut short" : "empty");
    }
    profile_free(&profile);
}

TEST(a_changed_byte_is_refused_or_changes_nothing)
{
    struct profile profile, read;
    struct error error;
    sample_random(&profile, 3);
    size_t size, read_size;
    uint8_t *content = profile_encode(&profile, &size);
    for (off_t offset = write_afresh(&profile); offset--;) {
        uint8_t byte;
        assert_int_equal(pread(descriptor, &byte, 1, offset), 1);
        assert_int_equal(pwrite(descriptor, &(uint8_t){byte ^ (1 << offset % 8)}, 1, offset), 1);
        if (profile_read(&read, path, &error)) {
            uint8_t *read_content = profile_encode(&read, &read_size);
            assert_int_equal(read_size, size);
            assert_memory_equal(read_content, content, size);
            free(read_content);
            profile_free(&read);
        }
        assert_int_equal(pwrite(descriptor, &byte, 1, offset), 1);
    }
    free(content);
    profile_free(&profile);
}

#define ASSERT_INVALID(change, cause) \
    do {                              \
        struct profile profile;       \
        sample_random(&profile, 4);   \
        profile.change;               \
        write_afresh(&profile);       \
        assert_refused(cause);        \
        profile_free(&profile);       \
    } while (0)

TEST(bad_code_and_stacks_are_refused)
{
    ASSERT_INVALID(modules.items[0].symbols = 3, "module 0");
    ASSERT_INVALID(functions.items[1].name = 999, "function 1");
    ASSERT_INVALID(frames.items[1].function = 999, "frame 1");
    ASSERT_INVALID(locations.items[1].module = 1, "location 1");
    ASSERT_INVALID(locations.items[1].frame_count = 0, "location 1");
    ASSERT_INVALID(locations.items[1].first_frame = UINT32_MAX, "location 1");
    ASSERT_INVALID(stacks.count = 0, "empty stack");
    ASSERT_INVALID(stacks.items[0].location = 0, "stack 0");
    ASSERT_INVALID(stacks.items[5].parent = 5, "stack 5");
    ASSERT_INVALID(stacks.items[5].parent = 6, "stack 5");
    ASSERT_INVALID(stacks.items[5].location = PROFILE_NONE, "stack 5");
}

TEST(bad_processes_and_costs_are_refused)
{
    ASSERT_INVALID(ending = 5, "ending");
    ASSERT_INVALID(command.items[0] = 999, "argument 0");
    ASSERT_INVALID(processes.items[0].parent = 1, "process 0");
    ASSERT_INVALID(processes.items[1].count = 0, "process 1");
    ASSERT_INVALID(threads.items[1].process = 2, "thread 1");
    ASSERT_INVALID(rows.items[1].thread = 2, "row 1");
    ASSERT_INVALID(rows.items[1].stack = 999, "row 1");
    ASSERT_INVALID(columns.items[1].name = profile.columns.items[0].name, "metric 1");
    ASSERT_INVALID(columns.items[1].unit = 4, "metric 1");
    ASSERT_INVALID(columns.items[1].values[0] = -1, "negative");
    ASSERT_INVALID(columns.items[1].values[0] = INT64_MAX, "too large a sum");
    ASSERT_INVALID(histograms.items[0].limits.items[1] = 16, "limit 1");
    ASSERT_INVALID(histograms.items[0].cells.items[1].bin = 3, "cell 1");
    ASSERT_INVALID(histograms.items[0].cells.items[2].row = 0, "cell 2");
    ASSERT_INVALID(histograms.items[0].cells.items[0].count = UINT64_MAX, "cell 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_comes_back_as_it_was_written),
        cmocka_unit_test(metrics_that_are_mostly_zero_come_back_the_same),
        cmocka_unit_test(protobuf_c_reads_the_packed_columns_and_writes_them_back_the_same),
        cmocka_unit_test(a_profile_without_rows_is_valid),
        cmocka_unit_test(every_cut_is_called_a_cut),
        cmocka_unit_test(a_changed_byte_is_refused_or_changes_nothing),
        cmocka_unit_test(bad_code_and_stacks_are_refused),
        cmocka_unit_test(bad_processes_and_costs_are_refused),
    };
    return cmocka_run_group_tests(tests, open_scratch_file, NULL);
}
