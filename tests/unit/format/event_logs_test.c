/* heaptrack's data, and the text of perf script. */
#include "format/import_checks.h"

#include "base/memory.h"
#include "query/select/history.h"

static int64_t total_at(const struct profile *profile, const char *metric, uint32_t point)
{
    int64_t *values = history_at(profile, profile_find_column(profile, metric), point), sum = 0;
    for (size_t row = 0; row < profile->rows.count; row++)
        sum += values[row];
    free(values);
    return sum;
}

TEST(heaptrack_gives_every_figure_of_the_heap)
{
    struct profile profile = must_import(SAMPLE_FILE(HEAPTRACK_SAMPLE));
    assert_stacks(&profile, METRIC_PEAK, "main:5 grow:16 push:31 200\nmain:5 0x401250 1000\n");
    assert_stacks(&profile, METRIC_LEAKED, "main:5 grow:16 push:31 300\n");
    assert_stacks(&profile, METRIC_ALLOCS, "main:5 grow:16 push:31 4\nmain:5 0x401250 1\n");
    assert_stacks(&profile, METRIC_TEMPORARY, "main:5 0x401250 1\n");
    assert_int_equal(profile.peak_ns, 10000000);
    assert_int_equal(profile.duration_ns, 21000000);
    assert_int_equal(profile.processes.items[0].max_rss_bytes, 16 * 4096);
    assert_string_equal(profile_text(&profile, profile.modules.items[0].suppressions), "leak:grow");
    assert_int_equal(profile.notes.count, 0);
    profile_free(&profile);
}

TEST(heaptrack_has_had_four_formats)
{
#define TABLES "s /opt/shop\ns main\ns my shop.c\ni 401320 1 2 3 5\nt 1 0\n"
#define EVENTS "a 64 1\na 8 1\n+ 0\n+ 1\n- 1\n# strings: 3\n"
    static const char *const files[] = {
        "X shop\n" TABLES "- 90\n+ 64 1 a0\n+ 8 1 b0\n- b0\n# strings: 3\n",
        "v 10200\nX shop\nI 1000 1\n" TABLES EVENTS,
        "v 10100 2\nX shop\nI 1000 1\n" TABLES EVENTS,
        "v 10500 3\nX python3 -c import os\ns = 1\nprint(s)\nI 1000 1\n"
        "s 9 /opt/shop\ns 4 main\ns 9 my shop.c\ni 401320 1 2 3 5\nt 1 "
        "0\n" EVENTS,
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct profile profile = must_import_text(files[i]);
        assert_stacks(&profile, METRIC_PEAK, "main:5 108\n");
        assert_stacks(&profile, METRIC_LEAKED, "main:5 100\n");
        assert_stacks(&profile, METRIC_TEMPORARY, "main:5 1\n");
        assert_string_equal(profile_text(&profile, profile.frames.items[0].file), "my shop.c");
        profile_free(&profile);
    }
}

TEST(heaptrack_says_what_its_file_does_not_know)
{
    static const struct {
        const char *events;
        enum note_kind note;
    } cases[] = {
        {"a 8 1\n+ 0\n+ 0\n- 0\n# strings: 3\n", NOTE_IMPORT_TEMPORARIES},
        {"A\na 8 1\n+ 0\n# strings: 3\n", NOTE_ATTACHED},
        {"a 8 1\n+ 0\nt 1", NOTE_IMPORT_CUT_SHORT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = xasprintf("v 10100 2\nX shop\n" TABLES "%s", cases[i].events);
        struct profile profile = must_import_text(text);
        assert_stacks(&profile, METRIC_LIVE, "main:5 8\n");
        assert_true(notes_have(&profile.notes, cases[i].note));
        assert_int_equal(!profile_find_column(&profile, METRIC_LEAKED), i > 0);
        profile_free(&profile);
        free(text);
    }
}

TEST(a_long_log_keeps_its_peak_and_an_exact_timeline)
{
    enum { KINDS = 5, STAMPS = 3000 };
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fputs("v 10100 2\nX shop\n" TABLES, stream);
    for (int kind = 0; kind < KINDS; kind++)
        fprintf(stream, "t 1 %x\na %x %x\n", kind + 1, 1 << kind, kind + 2);
    int64_t held[KINDS] = {0}, at_peak[KINDS] = {0}, live = 0, peak = 0, levels[STAMPS + 1];
    uint64_t seed = 1;
    for (int stamp = 1; stamp <= STAMPS; stamp++) {
        for (uint64_t events = random_below(&seed, 4); events; events--) {
            int kind = (int)random_below(&seed, KINDS);
            int64_t change = held[kind] && random_below(&seed, 2) ? -(1 << kind) : 1 << kind;
            fprintf(stream, "%c %x\n", change < 0 ? '-' : '+', kind);
            held[kind] += change;
            if ((live += change) > peak) {
                peak = live;
                memcpy(at_peak, held, sizeof held);
            }
        }
        fprintf(stream, "c %x\n", 10 * stamp);
        levels[stamp] = live;
    }
    fclose(stream);
    struct profile profile = must_import_text(text);
    assert_memory_equal(profile_find_column(&profile, METRIC_PEAK)->values, at_peak, sizeof held);
    assert_in_range(profile.points.count, 200, 401);
    for (uint32_t i = 0; i < profile.points.count; i++) {
        const struct profile_point *point = &profile.points.items[i];
        assert_int_equal(total_at(&profile, METRIC_LIVE, i), levels[point->time_ns / 10000000]);
        assert_int_equal(total_at(&profile, METRIC_ALLOCS, i), point->allocs);
        assert_true(!(point->flags & POINT_PEAK) || point->heap_bytes == (uint64_t)peak);
    }
    profile_free(&profile);
    free(text);
}

TEST(perf_gives_events_threads_lines_and_times)
{
    struct profile profile = must_import(SAMPLE_FILE(PERF_SAMPLE));
    assert_stacks(&profile, METRIC_CPU, "main grow:16 push:31 clear_page 1000\n[unknown] 1001\n");
    assert_stacks(&profile, METRIC_SAMPLES, "main grow:16 push:31 clear_page 1\n[unknown] 1\n");
    assert_stacks(&profile, METRIC_FAULTS, "shop+0x1250 3\n");
    assert_int_equal(profile.processes.count, 1);
    assert_string_equal(profile_text(&profile, profile.processes.items[0].name), "shop");
    assert_int_equal(profile.duration_ns, 20000000);
    assert_int_equal(total_at(&profile, METRIC_CPU, (uint32_t)profile.points.count - 2), 1000);
    profile_free(&profile);
}

TEST(perf_headers_have_many_forms)
{
#define CHAIN "\n\t            116a spin+0x11 (/opt/shop)\n"
#define LEAF "     558f2a26c174 spin+0x1b (/opt/shop)\n"
    static const struct {
        const char *text, *thread;
        uint32_t tid;
        const char *metric;
        int value;
    } cases[] = {
        {"Web Content 12345 [003] 5.000001:     250000 cycles:P: " CHAIN, "Web Content", 12345,
         "cycles", 250000},
        {"tmux: server    77 5.000000001: cycles: " CHAIN, "tmux: server", 77, "samples", 1},
        {"tmux: server    77 cycles: " CHAIN, "tmux: server", 77, "samples", 1},
        {"GC Thread#0 7/9 K     5.000001:   9 cpu_core/cycles/P: " CHAIN, "GC Thread#0", 9,
         "cpu_core/cycles", 9},
        {"dd 8 [000] 5.000001: sched:sched_switch: prev_comm=dd ==> next_pid=0" CHAIN, "dd", 8,
         "sched:sched_switch", 1},
        {":-1    -1 [000] 5.000001:       2000 cpu-clock/period=2000/: " CHAIN, ":-1", 0, "cpu", 2},
        {"              dd  8 5.000001:    4 page-faults:     7f0000001000 " LEAF, "dd", 8,
         "faults", 4},
        {"a 8 5.000001: 3000 task-clock:u: 558f2a26c174 spin+0x1b (/opt/shop)\n", "a", 8, "cpu", 3},
        {"shop 20532 " CHAIN, "shop", 20532, "samples", 1},
        {"shop      20532 " CHAIN, "shop", 0, "period", 20532},
        {"shop 20532    2004008 cpu-clock: " CHAIN, "shop", 20532, "cpu", 2004},
        {"              cc " LEAF, "cc", 0, "samples", 1},
        {LEAF, "program", 0, "samples", 1},
        {CHAIN CHAIN, "program", 0, "samples", 2},
        {"shop 7 5.000001: 1 cycles: \n                    116a spin\n", "shop", 7, "cycles", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile profile = must_import_text(cases[i].text);
        char expected[32];
        snprintf(expected, sizeof expected, "spin %d\n", cases[i].value);
        if (!profile_find_column(&profile, cases[i].metric))
            fail_msg("case %zu has no %s", i, cases[i].metric);
        assert_stacks(&profile, cases[i].metric, expected);
        assert_string_equal(profile_text(&profile, profile.threads.items[0].name), cases[i].thread);
        assert_int_equal(profile.threads.items[0].tid, cases[i].tid);
        profile_free(&profile);
    }
}

TEST(folded_stacks_that_look_like_others_stay_folded)
{
    static const char *const files[] = {
        "v 1\nX 2\n",           "X 1\ns 2\n",
        "{main};f 1\n",         "[unknown];f 1\n",
        "<module>;f 1\n",       "add 1234567890123456\n",
        "tmux: server;f 1\n",   "worker 1 main: f;g 1\n",
        "  add 12\n  dead 3\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct profile profile = must_import_text(files[i]);
        if (!profile_find_column(&profile, "weight"))
            fail_msg("'%s' is not read as folded", files[i]);
        profile_free(&profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heaptrack_gives_every_figure_of_the_heap),
        cmocka_unit_test(heaptrack_has_had_four_formats),
        cmocka_unit_test(heaptrack_says_what_its_file_does_not_know),
        cmocka_unit_test(a_long_log_keeps_its_peak_and_an_exact_timeline),
        cmocka_unit_test(perf_gives_events_threads_lines_and_times),
        cmocka_unit_test(perf_headers_have_many_forms),
        cmocka_unit_test(folded_stacks_that_look_like_others_stay_folded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
