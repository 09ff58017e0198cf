#include "format/import_samples.h"
#include "unit.h"

#include "base/memory.h"
#include "format/import/parsers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct profile must_import(struct sample_file file)
{
    struct profile profile;
    struct error error;
    if (!import_file(&profile, file, &error))
        fail_msg("%s", error.message);
    return profile;
}

static void print_stack(const struct profile *profile, uint32_t index, FILE *stream)
{
    if (!index)
        return;
    const struct profile_stack *stack = &profile->stacks.items[index];
    const struct profile_location *location = &profile->locations.items[stack->location];
    print_stack(profile, stack->parent, stream);
    for (uint32_t i = location->frame_count; i--;) {
        const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
        fputs(profile_text(profile, profile->functions.items[frame->function].name), stream);
        fprintf(stream, frame->line ? ":%u " : " ", frame->line);
    }
}

static void assert_stacks(const struct profile *profile, const char *metric, const char *expected)
{
    const struct profile_column *column = profile_find_column(profile, metric);
    assert_non_null(column);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (column->values[row]) {
            print_stack(profile, profile->rows.items[row].stack, stream);
            fprintf(stream, "%" PRId64 "\n", column->values[row]);
        }
    }
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
}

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
        cmocka_unit_test(a_shared_callee_is_split_in_proportion),
        cmocka_unit_test(gperftools_addresses_without_their_file_are_offsets),
        cmocka_unit_test(pprof_gives_inlined_frames_labels_and_microseconds),
        cmocka_unit_test(signatures_lose_what_recorded_names_lack),
        cmocka_unit_test(malformed_text_gets_its_line_and_cause),
        cmocka_unit_test(mutated_files_are_read_or_refused_with_a_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
