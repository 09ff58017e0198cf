#include "damage.h"
#include "sample_profile.h"
#include "view/json/json.h"
#include "view/summary/summary_text.h"
#include "view/text/text.h"

static void assert_summary(struct profile *profile, const char *expected)
{
    char text[4096];
    FILE *stream = fmemopen(text, sizeof text, "w");
    setenv("COLUMNS", "80", true);
    print_profile_summary(terminal_open(stream), profile, NULL);
    fclose(stream);
    assert_string_equal(text, expected);
    profile_free(profile);
}

TEST(a_tree_of_processes_reads_well)
{
    struct profile profile;
    sample_init(&profile);
    profile.duration_ns = 2410000000, profile.peak_ns = 2300000000;
    uint32_t compiler = sample_process(&profile, "cc1", 101, 0);
    uint32_t linker = sample_process(&profile, "ld", 102, 0);
    profile.processes.items[linker].allocator = 0;
    profile.processes.items[linker].max_rss_bytes = 5 << 20;
    sample_row(&profile, compiler, "start/main/parse/grow/xmalloc");
    sample_row(&profile, compiler, "start/main/emit/grow/xmalloc");
    sample_row(&profile, 0, "start/main");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 3 << 20, 1 << 20, 100);
    SAMPLE_COLUMN(&profile, PER_PROCESS_PREFIX "peak", 3 << 20, 1 << 20, 200);
    SAMPLE_COLUMN(&profile, METRIC_LEAKED, 0, 0, 0);
    SAMPLE_COLUMN(&profile, METRIC_BYTES, 4 << 20, 1 << 20, 200);
    int64_t *allocs = profile_add_column(&profile, METRIC_ALLOCS, PROFILE_UNIT_COUNT);
    allocs[0] = 1000, allocs[1] = 1900, allocs[2] = 100;
    assert_summary(&profile,
                   "app · exit 0 · 2.41 s · 3 processes\n"
                   "\n"
                   "Note   The heap of ld was not seen, and is missing from these figures.\n"
                   "\n"
                   "  process     pid  peak heap  own mmaps    max RSS   allocations\n"
                   "  app         100      200 B          –          –           100\n"
                   "  ├ cc1       101    4.0 MiB          –          –         2,900\n"
                   "  └ ld        102   not seen          ?    5.0 MiB             ?\n"
                   "\n"
                   "Heap   seen only in part · peak 4.0 MiB at 2.30 s · 3,000 allocations\n"
                   "       0 B live at exit · allocator glibc\n"
                   "  At the peak\n"
                   "   4.0 MiB  99.9%  grow  app.c:7  ← parse (75%) ← main\n"
                   "     100 B  <0.1%  main  app.c:7\n");
}

TEST(memory_that_was_the_heap_a_moment_before_is_not_blamed_on_the_allocator)
{
    for (int64_t peak = 1 << 20; peak <= 25 << 20; peak += 24 << 20) {
        struct profile profile;
        char text[4096];
        sample_init(&profile);
        sample_row(&profile, 0, "main");
        profile.processes.items[0].breakdown =
            (struct profile_breakdown){.rss = 15 << 20, .allocator = 14 << 20};
        SAMPLE_COLUMN(&profile, METRIC_PEAK, peak);
        FILE *stream = fmemopen(text, sizeof text, "w");
        print_profile_summary(terminal_open(stream), &profile, NULL);
        fclose(stream);
        assert_int_equal(strstr(text, "allocator's overhead") != NULL, peak == 1 << 20);
        profile_free(&profile);
    }
}

TEST(an_unseen_heap_is_never_a_zero)
{
    struct profile profile;
    sample_init(&profile);
    profile.processes.items[0].allocator = 0;
    profile.ending = PROFILE_ENDING_SIGNAL, profile.status = 9, profile.duration_ns = 1500000;
    assert_summary(&profile,
                   "app · killed by SIGKILL · 1.50 ms\n\n"
                   "Note   The heap of app was not seen, and is missing from these figures.\n\n"
                   "Heap   not seen\n");
}

TEST(only_a_note_about_a_process_explains_its_unseen_heap)
{
    struct profile profile;
    sample_init(&profile);
    profile.processes.items[0].allocator = 0;
    note_add_subject(notes_add(&profile.notes, NOTE_NOT_FOLLOWED, "This is not about app at all."),
                     "wrapper");
    note_add_subject(notes_add(&profile.notes, NOTE_INCOMPLETE_STACKS, "Frames lack."), "app");
    struct query query;
    assert_true(query_init(&query, &profile, &(struct query_options){0}, &(struct error){0}));
    struct notes notes = notes_collect(&query);
    assert_int_equal(notes.count, 3);
    assert_non_null(strstr(notes.items[0].text, "The heap of app was not seen"));
    notes_free(&notes);

    struct note *both = notes_add(&profile.notes, NOTE_NOT_FOLLOWED, "Two were not seen.");
    note_add_subject(note_add_subject(both, "app"), "ld");
    notes = notes_collect(&query);
    assert_int_equal(notes.count, profile.notes.count);
    notes_free(&notes);
    query_free(&query);
    profile_free(&profile);
}

TEST(small_remainders_of_a_tree_stand_beside_their_parents)
{
    const struct place place = {.name = "f", .file = "", .module = ""};
    struct tree_node leaves[] = {{place, 600, .self = 500, .other_count = 20, .other_value = 100},
                                 {place, 390, .self = 387, .other_count = 1, .other_value = 3}};
    struct tree_node top = {
        place, 1000, 4, .children = leaves, .child_count = 2, .other_count = 2, .other_value = 6};
    struct tree_node root = {place, 1000, .children = &top, .child_count = 1};
    char text[1024];
    struct terminal terminal = {fmemopen(text, sizeof text, "w"), .width = 80};
    print_tree(&terminal, &root, (struct tree_options){.threshold = 0.01},
               &(struct metric){.own_instant = PROFILE_NONE}, NULL);
    fclose(terminal.stream);
    assert_string_equal(text, "  total            self  other\n"
                              "  1,000   100%        4      6  f\n"
                              "    600  60.0%      500         ├ f\n"
                              "    100  10.0%                  │ └ 20 other places\n"
                              "    390  39.0%      387      3  └ f\n");
}

TEST(a_table_that_repeats_the_peak_is_left_out)
{
    for (int64_t leaked = 100; leaked <= 1000; leaked += 900) {
        struct profile profile;
        char text[4096];
        sample_init(&profile);
        sample_row(&profile, 0, "main");
        SAMPLE_COLUMN(&profile, METRIC_PEAK, 1000);
        SAMPLE_COLUMN(&profile, METRIC_LEAKED, leaked);
        FILE *stream = fmemopen(text, sizeof text, "w");
        print_profile_summary(terminal_open(stream), &profile, NULL);
        fclose(stream);
        assert_int_equal(strstr(text, "Live at exit") == NULL, leaked == 1000);
        profile_free(&profile);
    }
}

#define CPU_COLUMN(profile, name, unit, ...)                                                 \
    memcpy(profile_add_column(profile, name, PROFILE_UNIT_##unit), (int64_t[]){__VA_ARGS__}, \
           sizeof((int64_t[]){__VA_ARGS__}))

/* Of 2.5 s, half a second in the kernel was not open to sampling. */
static void sample_cpu(struct profile *profile)
{
    sample_init(profile);
    profile->duration_ns = 3000000000;
    profile->cpu_source = PROFILE_CPU_PERF, profile->cpu_hz = 997;
    profile->processes.items[0].allocator = 0;
    sample_row(profile, 0, "start/main/rank/std::sort");
    sample_row(profile, 0, PROFILE_TRUNCATED "/descend");
    sample_row(profile, 0, PROFILE_KERNEL);
    CPU_COLUMN(profile, METRIC_CPU, MICROSECONDS, 1800000, 200000, 500000);
    CPU_COLUMN(profile, METRIC_SAMPLES, COUNT, 1800, 200, 0);
    CPU_COLUMN(profile, METRIC_OVERHEAD, MICROSECONDS, 30000, 0, 0);
    CPU_COLUMN(profile, METRIC_FAULTS, COUNT, 4096, 0, 0);
}

TEST(cpu_alone_has_no_word_about_the_heap)
{
    struct profile profile;
    sample_cpu(&profile);
    assert_summary(&profile,
                   "app · exit 0 · 3.00 s\n\n"
                   "CPU    2.50 s · 2,000 samples at 1,000 Hz (perf events)\n"
                   "       90.0% of stacks complete · 4,096 page faults · 30.0 ms more in Cairn\n"
                   "   1.80 s  72.0%  std::sort  app.c  ← rank ← main\n"
                   "   500 ms  20.0%  [kernel]  app.c\n"
                   "   200 ms   8.0%  descend  app.c  ← [truncated]\n\n"
                   "Note   8.0% of 'cpu' is in stacks marked [truncated], whose outer callers are\n"
                   "       missing; totals are unaffected. 'cairn tree --metric cpu --focus\n"
                   "       truncated' shows where they stop: usually in a stack deeper than the\n"
                   "       kernel's 64 KiB copy, or in JIT code without frame pointers.\n");
}

TEST(the_whole_system_is_ranked_by_cpu)
{
    struct profile profile;
    sample_init(&profile);
    profile.command.items[0] = sample_text(&profile, "--system");
    profile.ending = PROFILE_ENDING_UNKNOWN, profile.duration_ns = 1000000000;
    profile.cpu_source = PROFILE_CPU_TIMER, profile.cpu_hz = 997;
    sample_row(&profile, 0, "work");
    sample_row(&profile, sample_process(&profile, "busy", 101, PROFILE_NONE), "work");
    CPU_COLUMN(&profile, METRIC_CPU, MICROSECONDS, 4000, 996000);
    CPU_COLUMN(&profile, METRIC_SAMPLES, COUNT, 1, 249);
    assert_summary(&profile, "--system · 1.00 s · 2 processes\n\n"
                             "  process     pid      CPU\n"
                             "  busy        101   996 ms\n"
                             "  app         100  4.00 ms\n\n"
                             "CPU    1.00 s · 250 samples (timers) · estimated from few samples\n"
                             "   1.00 s   100%  work  app.c\n");
}

static void assert_refused(const struct profile *profile, const char *metric, const char *reason)
{
    struct query query;
    struct error error;
    assert_false(query_init(&query, profile, &(struct query_options){.metric = metric}, &error));
    assert_non_null(strstr(error.message, reason));
}

TEST(a_missing_metric_names_the_option_that_left_it_out)
{
    struct profile profile;
    sample_random(&profile, 1);
    assert_refused(&profile, METRIC_CPU, "--cpu off");
    profile.cpu_source = PROFILE_CPU_TIMER;
    profile_add_column(&profile, METRIC_CPU, PROFILE_UNIT_MICROSECONDS);
    assert_refused(&profile, METRIC_FAULTS, "--cpu perf");
    profile_free(&profile);
    sample_cpu(&profile);
    assert_refused(&profile, METRIC_LEAKED, "--heap off");
    profile_free(&profile);
}

static bool print_every_view(FILE *stream, const struct profile *profile, uint64_t seed)
{
    struct query query;
    struct error error;
    assert_true(query_init(&query, profile, &(struct query_options){0}, &error));
    struct summary summary =
        summary_build(&query, (struct summary_options){3, 3, 0, true, true, NULL, seed % 3 == 0});
    struct table table = table_build(
        &query, &query.metric, (struct table_options){seed % BY_NAME, seed / 8 % 2, 3, 0, 1, 0, 1});
    struct tree_options options = {BY_LINE, seed % 2, 0.05, 20};
    struct tree_node root = tree_build(&query, options);
    struct terminal terminal = terminal_open(stream);
    print_summary(&terminal, &summary);
    print_table(&terminal, &table);
    print_tree(&terminal, &root, options, &query.metric, NULL);
    json_print_summary(stream, &summary);
    tree_free(&root);
    table_free(&table);
    summary_free(&summary);
    query_free(&query);
    return true;
}

TEST(whatever_passes_validation_prints_as_plain_text)
{
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 1500; round++) {
        struct profile profile;
        sample_random(&profile, round % 8);
        accepted += print_damaged(&profile, round % 2 ? SIZE_MAX : 200, print_every_view, &seed);
    }
    assert_true(accepted > 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_of_processes_reads_well),
        cmocka_unit_test(memory_that_was_the_heap_a_moment_before_is_not_blamed_on_the_allocator),
        cmocka_unit_test(an_unseen_heap_is_never_a_zero),
        cmocka_unit_test(only_a_note_about_a_process_explains_its_unseen_heap),
        cmocka_unit_test(small_remainders_of_a_tree_stand_beside_their_parents),
        cmocka_unit_test(a_table_that_repeats_the_peak_is_left_out),
        cmocka_unit_test(cpu_alone_has_no_word_about_the_heap),
        cmocka_unit_test(the_whole_system_is_ranked_by_cpu),
        cmocka_unit_test(a_missing_metric_names_the_option_that_left_it_out),
        cmocka_unit_test(whatever_passes_validation_prints_as_plain_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
