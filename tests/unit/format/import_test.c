#include "format/import_checks.h"

#include "base/memory.h"
#include "base/text.h"
#include "format/import/parsers.h"

TEST(folded_stacks_keep_their_names)
{
    struct profile profile = must_import(SAMPLE_FILE(FOLDED_SAMPLE "#x;thread 1 2\n"));
    assert_stacks(&profile, "weight",
                  "main parse grow 70\nmain parse 5\nmain f(int, char) 25\n#x thread 1 2\n");
    profile_free(&profile);
}

TEST(decimal_weights_are_kept_and_their_total_is_rounded_once)
{
    struct profile profile = must_import(SAMPLE_FILE("a 0.4\nb .4\nc 1.4000005\nd 2.\n"));
    assert_stacks(&profile, "microweight", "a 400000\nb 400000\nc 1400001\nd 2000000\n");
    assert_stacks(&profile, "weight", "b 1\nc 1\nd 2\n");
    profile_free(&profile);
}

TEST(massif_gives_the_peak_and_a_history)
{
    struct profile profile = must_import(SAMPLE_FILE(MASSIF_SAMPLE));
    assert_stacks(&profile, METRIC_PEAK,
                  "main:5 300\nmain::{lambda()#1}::operator():9 cart::grow<int>:31 8000\n"
                  "0x4a0000 cart::grow<int>:31 650\n[below threshold] 50\n");
    assert_stacks(&profile, METRIC_LIVE, "[no stacks in this snapshot] 20\n");
    assert_string_equal(profile_text(&profile, profile.modules.items[0].path),
                        "/opt/lib (old)/libx.so");
    assert_int_equal(profile.peak_ns, 40000000);
    assert_int_equal(profile.points.count, 4);
    const int64_t *changes = profile_find_column(&profile, METRIC_LIVE)->changes;
    for (uint32_t point = 0; point < profile.points.count; point++) {
        int64_t level = 0;
        for (size_t i = 0; i < profile.changes.count; i++)
            level += profile.changes.items[i].point <= point ? changes[i] : 0;
        assert_int_equal(level, profile.points.items[point].live_bytes);
        assert_int_equal(!!(profile.points.items[point].flags & POINT_PEAK), point == 2);
    }
    profile_free(&profile);
}

TEST(a_heap_that_outgrows_the_marked_peak_has_a_later_one)
{
    // clang-format off
    struct profile profile = must_import(SAMPLE_FILE(
        MASSIF_HEADER
        MASSIF_SNAPSHOT(0, 1, 10, peak) "n1: 10 all\n n0: 10 0x1: early\n"
        MASSIF_SNAPSHOT(1, 2, 90, detailed) "n1: 90 all\n n0: 90 0x2: late\n"
        MASSIF_SNAPSHOT(2, 3, 95, empty)));
    // clang-format on
    assert_stacks(&profile, METRIC_PEAK, "late 90\n");
    assert_non_null(strstr(profile.notes.items[0].text, "5 bytes more"));
    profile_free(&profile);
}

TEST(gperftools_words_may_have_32_bits)
{
    static const uint32_t words[] = {0, 3, 0, 1000, 0, 4, 2, 0x20, 0x11, 0, 1, 0};
    struct profile profile = must_import((struct sample_file){words, sizeof words});
    assert_stacks(&profile, METRIC_CPU, "0x10 0x20 4000\n");
    profile_free(&profile);
}

TEST(callgrind_gives_stacks_lines_calls_and_threads)
{
    struct profile profile = must_import(SAMPLE_FILE(CALLGRIND_SAMPLE));
    assert_stacks(&profile, "Ir",
                  "main:7 even:21 odd:31 even:20 20\n"
                  "main:7 even:21 odd:31 even:22 libc.so.6+0x1a2b 10\n"
                  "main:7 even:21 odd:30 25\nmain:7 even:20 30\nmain:5 10\nmain:3 5\nwork:40 4\n");
    assert_stacks(&profile, "Dr", "main:7 even:20 8\nmain:5 1\n");
    assert_stacks(&profile, "Dw", "work:40 3\n");
    assert_stacks(&profile, "calls",
                  "main:7 even:21 odd:31 even:20 4\n"
                  "main:7 even:21 odd:31 even:22 libc.so.6+0x1a2b 1\n"
                  "main:7 even:21 odd:30 3\nmain:7 even:20 2\n");
    assert_int_equal(profile.threads.count, 2);
    assert_int_equal(profile.notes.count, 1);
    profile_free(&profile);
}

TEST(the_shapes_of_other_writers_of_callgrind_files_are_read)
{
#define XDEBUG "version: 1\ncreator: xdebug 3.2.0\nevents: Time Memory\nfn={main}\n1 10 -4\n"
#define CACHEGRIND "desc: I1 cache: 32768 B\nevents: Time\nfn=f\n1 10\n"
    static const struct {
        const char *text, *stacks;
        bool is_cut;
    } cases[] = {
        {"events: Time\nfn=f\ncob=(2)\ncfn=g\ncalls=1 5\n2 20\nob=(2)\nfn=g\n5 20\n",
         "f:2 g:5 20\n", false},
        {"\n==== NEW PROFILING FILE ====\nversion: 0.9.6\nevents: Time\nfn=f\n1 10\n"
         "==== NEW PROFILING FILE ====\nversion: 0.9.6\nevents: Time\nfn=f\n1 5\n",
         "f:1 15\n", false},
        {XDEBUG "summary: 13 0\n", "{main}:1 10\n", false},
        {XDEBUG, "{main}:1 10\n", true},
        {"events: Time\nsummary: 7\nfn=f\n1 10\n", "f:1 10\n", false},
        {CACHEGRIND "2 -14\nsummary: -4\n", "f:1 10\n", false},
        {CACHEGRIND, "f:1 10\n", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile profile = must_import_text(cases[i].text);
        assert_stacks(&profile, "Time", cases[i].stacks);
        assert_int_equal(notes_have(&profile.notes, NOTE_IMPORT_CUT_SHORT), cases[i].is_cut);
        if (strstr(cases[i].text, "-14"))
            assert_stacks(&profile, "Time_negative", "f:2 14\n");
        profile_free(&profile);
    }
}

TEST(jemalloc_is_scaled_up_and_shared_among_threads)
{
    struct profile profile = must_import(SAMPLE_FILE(JEMALLOC_SAMPLE));
    /* 1024 / (1 - exp(-1)) is 1619.9, and 128 / (1 - exp(-1 / 8)) is 1089.3. */
    assert_stacks(&profile, METRIC_LIVE,
                  "shop+0x131f shop+0x11a1 1620\nshop+0x131f shop+0x11a1 1620\nshop+0x124f 1089\n");
    assert_stacks(&profile, METRIC_ALLOCS,
                  "shop+0x131f shop+0x11a1 3\nshop+0x131f shop+0x11a1 2\nshop+0x124f 8\n");
    assert_int_equal(profile.threads.count, 2);
    assert_string_equal(profile_text(&profile, profile.threads.items[1].name), "pool worker");
    profile_free(&profile);
}

TEST(a_table_of_names_needs_no_files)
{
    struct profile profile = must_import(SAMPLE_FILE(SYMBOLIZED_SAMPLE));
    assert_stacks(&profile, METRIC_LIVE, "main cart::add cart::operator-- 8\n");
    assert_null(profile_find_column(&profile, METRIC_ALLOCS));
    profile_free(&profile);
}

TEST(a_shared_callee_is_split_in_proportion)
{
    struct profile profile = must_import(
        SAMPLE_FILE("events: Ir\nfn=a\ncfn=c\ncalls=1 0\n0 300\nfn=b\ncfn=c\ncalls=1 0\n0 100\n"
                    "fn=c\n1 360\n2 40\n"));
    assert_stacks(&profile, "Ir", "a c:1 270\na c:2 30\nb c:1 90\nb c:2 10\n");
    profile_free(&profile);
}

TEST(gperftools_addresses_without_their_file_are_offsets)
{
    struct profile profile = must_import(CPU_SAMPLE_FILE);
    assert_stacks(&profile, METRIC_CPU,
                  "shop+0x131f shop+0x11a2 70000\nshop+0x131f shop+0x11a2 shop+0x1250 30000\n");
    assert_non_null(strstr(profile.notes.items[0].text, "--binary"));
    profile_free(&profile);
    profile = must_import(SAMPLE_FILE(HEAP_SAMPLE));
    assert_stacks(&profile, METRIC_LIVE,
                  "shop+0x131f shop+0x11a1 8192\nshop+0x1333 shop+0x124f 808\n");
    assert_stacks(&profile, METRIC_ALLOCS,
                  "shop+0x131f shop+0x11a1 4\nshop+0x1333 shop+0x124f 8\n");
    profile_free(&profile);
}

TEST(pprof_gives_inlined_frames_labels_and_microseconds)
{
    struct profile profile = must_import(SAMPLE_FILE(PPROF_SAMPLE));
    assert_stacks(&profile, METRIC_CPU,
                  "main:5 grow:9 absent+0x10 2\n[route=/absent] main:5 grow:9 1\n");
    profile_free(&profile);
}

TEST(signatures_lose_what_recorded_names_lack)
{
    static const char *const cases[][2] = {
        {"ns::f(int, void (*)(char)) const &", "ns::f"},
        {"std::pair<int, long> ns::f<a b>(int) [clone .isra.0]", "ns::f<a b>"},
        {"operator new(unsigned long)", "operator new"},
        {"bool std::operator< <char>(a, b)", "std::operator< <char>"},
        {"a::operator>(a const&)", "a::operator>"},
        {"(anonymous namespace)::f()", "(anonymous namespace)::f"},
        {"operator()", "operator()"},
        {"(below main)", "(below main)"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"walk.part.0", "walk"},
        {"_Z4growi", "grow"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = name_in_signature(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

TEST(malformed_text_gets_its_line_and_cause)
{
#define TOO_BIG "9223372036854775808"
#define BIGGEST "9223372036854775807"
    static const char *const cases[][2] = {
        {"a 1\n\nb\n", "line 3: expected a space and a weight"},
        {"a 1\nb -2\n", "line 2: expected a weight that is not negative"},
        {"a 1,5\n", "line 1: expected a weight such as 12 or 0.5, not '1,5'"},
        {"a " TOO_BIG "\n", "line 1: expected a number below 2^63"},
        {"a " BIGGEST "\nb 1\n", "add up to more than"},
        {"a " BIGGEST ".5\n", "weights with decimals must be below"},
        {"a;b 1 2\na 0 3\n", "differential"},
        {"events: Ir\n1 2\n", "line 2: costs come before the first 'fn='"},
        {"events: Ir\nfn=(4)\n", "line 2: no earlier line gives a name to (4)"},
        {"events: Ir\nfn=f\n1 2 3\n", "line 3: more costs than the 1"},
        {"events: Ir\nfn=f\n1 99999999999999999999\n", "line 3: expected a number below 2^63"},
        {"events: Ir\nfn=f\n1 " BIGGEST "\n2 1\n", "line 4: the costs add up to more than"},
        {"events: Ir\nfn=f\ncfn=g\ncalls=1 2\n", "line 4: expected the cost of the calls"},
        {"events: Ir\nfn=f\nwhat\n", "line 3: expected costs, a header or"},
        {"# callgrind format\nversion: 2\n", "line 2: the version is not 1"},
        {"desc: xtree.produce_report\ntime_unit: ms\n", "line 1: the snapshots of an xtree"},
        {"time_unit: days\n", "line 1: expected a time_unit"},
        {MASSIF_HEADER, "line 3: expected snapshot="},
        {MASSIF_HEADER MASSIF_SNAPSHOT(0, 5, 9, peak) "n1: 9 x\n n0: 10 y\n",
         "line 13: the node has 10 bytes, but only 9"},
        {MASSIF_HEADER MASSIF_SNAPSHOT(0, 5, 9, peak) "n2: 9 x\n n0: 1 y\n", "but the file ends"},
        {MASSIF_HEADER MASSIF_SNAPSHOT(0, 5, 9, empty) MASSIF_SNAPSHOT(1, 4, 9, empty),
         "line 15: the time goes back"},
        {MASSIF_HEADER MASSIF_SNAPSHOT(0, 9223372036855, 9, empty),
         "line 7: the time is too large"},
        {"heap profile: 1: 2 [3: 4] @ other\n", "line 1: expected heapprofile"},
        {"heap profile: 1: 2 [3: 4] @ heapprofile\n1: 2 [3: 4] @ 0x1 main\n",
         "line 2: expected an address, not 'main'"},
        {"heap profile: 1: 2 [0: 0] @ heap_v2/" BIGGEST "\n9: 9 [0: 0] @ 0x1\n",
         "line 2: allowing for sampling"},
        {"heap_v2/1\n@ 0x1\n  t0: 1: 8 [0: 0]\n", "line 3: expected 't*:'"},
        {"v 20000 4\nX a\n", "line 1: its format is version 4"},
        {"v 10400 3\nX a\nI 1000 1\n+ 0\n", "line 4: no earlier line gives block 0"},
        {"v 10400 3\nX a\nI 1000 1\na 8 0\n- 0\n",
         "line 5: it frees block 0, which is not allocated"},
        {"v 10400 3\nx 4 shop\n", "heaptrack --raw"},
        {HEAPTRACK_SAMPLE HEAPTRACK_SAMPLE, "another recording begins here"},
        {PERF_SAMPLE "Warning:\n", "line 19: expected a frame, or a sample"},
        {"# captured on: today\n", "it has no samples"},
        {"PERFILE2h", "perf script -i FILE"},
        {"{\"dhatFileVersion\":2}", "DHAT"},
        {BYTE_ORDER_MARK " {\n \"a\": 1\n}", "it is JSON"},
        {"#\n# Overhead  Symbol\n 50% main 1\n", "perf report"},
        {"Attaching 1 probe...\n@[\n main+4\n]: 5\n", "stackcollapse-bpftrace.pl"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile profile;
        struct error error;
        assert_false(
            import_file(&profile, (struct sample_file){cases[i][0], strlen(cases[i][0])}, &error));
        if (!strstr(error.message, cases[i][1]))
            fail_msg("'%s' lacks '%s'", error.message, cases[i][1]);
    }
}

static size_t mutate(uint8_t *bytes, size_t size, uint64_t *seed)
{
    static const char telling[] = "0199\n ;:=()'*+-nx";
    size_t at = random_below(seed, size), from = random_below(seed, size);
    size_t length = random_below(seed, 1 + size - (at > from ? at : from)) % 40;
    switch (random_below(seed, 4)) {
    case 0:
        bytes[at] = (uint8_t)random_next(seed);
        return size;
    case 1:
        bytes[at] = (uint8_t)telling[random_below(seed, sizeof telling)];
        return size;
    case 2:
        memmove(bytes + at, bytes + from, length);
        return size;
    default:
        memmove(bytes + at, bytes + at + length, size - at - length);
        return size > length ? size - length : 1;
    }
}

/* An import that succeeds has passed profile_validate; its complaints would be the parser's fault.
 */
TEST(mutated_files_are_read_or_refused_with_a_cause)
{
    const struct sample_file files[] = {EVERY_SAMPLE_FILE};
    enum { ROUNDS = 3000 };
    uint64_t seed = 1;
    for (const struct sample_file *file = files; file < files + COUNT_OF(files); file++) {
        size_t accepted = 0;
        for (int round = 0; round < ROUNDS; round++) {
            uint8_t *bytes = memcpy(xmalloc(file->size), file->content, file->size);
            size_t size = file->size;
            for (int count = round % 3; count >= 0; count--)
                size = mutate(bytes, size, &seed);
            struct profile profile;
            struct error error = {""};
            if (import_file(&profile, (struct sample_file){bytes, size}, &error)) {
                accepted++;
                profile_free(&profile);
            } else if (!*error.message || strstr(error.message, " has a bad ")) {
                fail_msg("round %d: '%s'", round, error.message);
            }
            free(bytes);
        }
        assert_in_range(accepted, ROUNDS / 100, ROUNDS - ROUNDS / 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_stacks_keep_their_names),
        cmocka_unit_test(decimal_weights_are_kept_and_their_total_is_rounded_once),
        cmocka_unit_test(massif_gives_the_peak_and_a_history),
        cmocka_unit_test(a_heap_that_outgrows_the_marked_peak_has_a_later_one),
        cmocka_unit_test(gperftools_words_may_have_32_bits),
        cmocka_unit_test(callgrind_gives_stacks_lines_calls_and_threads),
        cmocka_unit_test(the_shapes_of_other_writers_of_callgrind_files_are_read),
        cmocka_unit_test(jemalloc_is_scaled_up_and_shared_among_threads),
        cmocka_unit_test(a_table_of_names_needs_no_files),
        cmocka_unit_test(a_shared_callee_is_split_in_proportion),
        cmocka_unit_test(gperftools_addresses_without_their_file_are_offsets),
        cmocka_unit_test(pprof_gives_inlined_frames_labels_and_microseconds),
        cmocka_unit_test(signatures_lose_what_recorded_names_lack),
        cmocka_unit_test(malformed_text_gets_its_line_and_cause),
        cmocka_unit_test(mutated_files_are_read_or_refused_with_a_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
