/* The evidence is from `cairn compare --json`, on tests/programs/slow_for.c unless it says
 * otherwise. */
#include "query/compare/causes.h"
#include "unit.h"

/* trimming-large, under glibc and tcmalloc */
static const struct evidence trimming_large = {
    {{280399, 582, 42931, 0},
     0,
     0,
     40432,
     1130,
     100921,
     1,
     9494528,
     401,
     419434496,
     419430400,
     0,
     true},
    {{10276, 789, 2383, 0}, 0, 0, 251, 0, 3111, 1, 15325867, 406, 419507226, 419430400, 0, false},
    true,
    false};

/* mapping, under the same, with timers */
static const struct evidence mapping = {{{294284, 0, 41337, 0},
                                         0,
                                         0,
                                         0,
                                         58705,
                                         102459,
                                         1,
                                         43113131,
                                         11,
                                         419434496,
                                         419430400,
                                         419430400,
                                         true},
                                        {{33223, 0, 6928, 0},
                                         0,
                                         0,
                                         0,
                                         0,
                                         11304,
                                         1,
                                         48928085,
                                         16,
                                         419507226,
                                         419430400,
                                         419430400,
                                         false},
                                        true,
                                        false};

/* small-blocks, under the same */
static const struct evidence small_blocks = {
    {{2156, 180557, 9794, 0}, 0, 0, 0, 0, 73, 1, 1622016, 5120001, 1024004096, 0, 0, true},
    {{4820, 32439, 5458, 0}, 0, 0, 184, 0, 1080, 1, 6983680, 5120006, 1024076826, 0, 0, false},
    false,
    true};

/* naps-in-turn against naps */
static const struct evidence naps = {
    {{1734, 0, 3937, 145564}, 116989, 0, 0, 0, 67, 322, 2079403, 63, 7758, 0, 0, true},
    {{1212, 0, 1150, 0}, 0, 0, 0, 0, 69, 165, 2080768, 63, 7758, 0, 0, true},
    false,
    false};

/* small-blocks against a tenth of it */
static const struct evidence fewer_blocks = {
    {{2189, 194582, 10329, 0}, 0, 0, 91, 0, 70, 4, 1910101, 5120059, 1024006606, 0, 0, true},
    {{883, 18961, 1294, 0}, 0, 0, 0, 0, 71, 4, 1911467, 512059, 102406606, 0, 0, true},
    false,
    true};

/* arithmetic against half of it */
static const struct evidence arithmetic = {
    {{165, 0, 155061, 0}, 0, 0, 0, 0, 57, 4, 2027520, 59, 6606, 0, 0, true},
    {{0, 0, 75635, 0}, 0, 0, 0, 0, 58, 4, 2030251, 59, 6606, 0, 0, true},
    false,
    false};

/* A program that maps and unmaps memory itself, against a hundredth of it */
static const struct evidence own_mappings = {
    {{181893, 605, 44525, 0}, 0, 0, 0, 0, 64057, 4, 2017963, 59, 6662, 0, 0, true},
    {{2141, 0, 1151, 0}, 0, 0, 0, 0, 697, 4, 2017963, 59, 6662, 0, 0, true},
    true,
    false};

/* arena, under glibc and tcmalloc */
static const struct evidence arena = {
    {{183681, 431132, 8184, 0},
     180255,
     180255,
     0,
     0,
     71,
     632,
     1634304,
     4000005,
     8000005248,
     0,
     0,
     true},
    {{2768, 25286, 2200, 0}, 0, 0, 0, 0, 1081, 4, 7101099, 4000010, 8000078106, 0, 0, false},
    true,
    true};

/* arena, on a machine so busy that its threads never ran at once */
static const struct evidence arena_on_one_cpu = {
    {{1343, 108594, 3990, 0}, 333, 333, 0, 0, 70, 65, 1497771, 4000005, 8000005248, 0, 0, true},
    {{1267, 38119, 2642, 0}, 0, 0, 0, 0, 1081, 3, 7136597, 4000010, 8000078106, 0, 0, false},
    false,
    true};

#define ONLY(cause) (1u << (cause))

static unsigned suspects(struct evidence evidence)
{
    unsigned causes = 0;
    for (enum cause cause = 0; cause < CAUSES; cause++)
        causes |= cause_is_suspected(cause, &evidence) ? ONLY(cause) : 0;
    return causes;
}

TEST(each_program_gets_its_cause_and_no_other)
{
    assert_int_equal(suspects(trimming_large), ONLY(CAUSE_TRIMMING));
    assert_int_equal(suspects(mapping), ONLY(CAUSE_MMAP));
    assert_int_equal(suspects(small_blocks), ONLY(CAUSE_FAST_PATH));
    assert_int_equal(suspects(naps), ONLY(CAUSE_CONTENTION));
    assert_int_equal(suspects(fewer_blocks), ONLY(CAUSE_FEWER_ALLOCATIONS));
    assert_int_equal(suspects(arena), ONLY(CAUSE_CONTENTION));
    assert_true(locks_are_allocators(&arena));
    assert_false(locks_are_allocators(&naps));
}

TEST(lookalikes_are_not_taken_for_causes)
{
    assert_int_equal(suspects(arithmetic), 0);
    assert_int_equal(suspects(own_mappings), 0);
    assert_int_equal(suspects(arena_on_one_cpu), ONLY(CAUSE_FAST_PATH));
}

TEST(noise_is_no_evidence)
{
    struct evidence faults = trimming_large, calls = small_blocks;
    faults.kernel_differs = calls.allocator_differs = false;
    assert_int_equal(suspects(faults) | suspects(calls), 0);
}

TEST(a_small_part_of_the_difference_is_no_cause)
{
    struct evidence cases[] = {trimming_large, mapping, small_blocks, naps};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cases[i].slow.parts_us[PART_PROGRAM] += 2e6;
        assert_int_equal(suspects(cases[i]), 0);
    }
}

TEST(faults_are_blamed_only_on_glibc_and_only_if_they_recur)
{
    struct evidence other_allocator = mapping, more_memory = mapping;
    other_allocator.slow.uses_glibc = false;
    more_memory.slow.max_rss_bytes = 4096 * more_memory.slow.faults;
    assert_int_equal(suspects(other_allocator) | suspects(more_memory), 0);
}

TEST(without_samples_of_the_calls_sizes_decide)
{
    struct evidence huge = mapping, large = trimming_large;
    huge.slow.mapping_us = large.slow.mapping_us = large.slow.trimming_us = 0;
    assert_int_equal(suspects(huge), ONLY(CAUSE_MMAP));
    assert_int_equal(suspects(large), ONLY(CAUSE_TRIMMING));
}

TEST(a_cause_of_faults_needs_its_remedy_to_remove_them)
{
    struct run_usage without = {.faults = 100921};
    assert_true(cause_is_confirmed(CAUSE_TRIMMING, &trimming_large, &without,
                                   &(struct run_usage){.faults = 2103}));
    assert_false(cause_is_confirmed(CAUSE_TRIMMING, &trimming_large, &without,
                                    &(struct run_usage){.faults = 90000}));
    assert_false(cause_is_confirmed(CAUSE_MMAP, &mapping, NULL, NULL));
}

TEST(contention_is_withdrawn_if_it_goes_and_the_time_stays)
{
    struct run_usage without = {.elapsed_us = 1000, .voluntary_switches = 500};
    struct run_usage cured = {.elapsed_us = 300}, no_faster = {.elapsed_us = 980};
    assert_true(cause_is_confirmed(CAUSE_CONTENTION, &naps, NULL, NULL));
    assert_true(cause_is_confirmed(CAUSE_CONTENTION, &naps, &without, &without));
    assert_true(cause_is_confirmed(CAUSE_CONTENTION, &naps, &without, &cured));
    assert_false(cause_is_confirmed(CAUSE_CONTENTION, &naps, &without, &no_faster));
}

static void check_remedy(enum cause cause, struct evidence evidence, const char *script,
                         const char *tunables, const char *expected)
{
    char *remedy = remedy_for(cause, &evidence, script, tunables);
    assert_string_equal(remedy ? remedy : "none", expected);
    free(remedy);
}

TEST(remedies_fit_the_program)
{
    struct evidence threaded = trimming_large;
    check_remedy(CAUSE_TRIMMING, threaded, NULL, NULL,
                 "MALLOC_TRIM_THRESHOLD_=1073741824 MALLOC_MMAP_THRESHOLD_=33554432");
    threaded.slow.large_bytes = 0;
    threaded.slow.mapping_us = threaded.slow.trimming_us;
    threaded.slow.max_rss_bytes = 3e9;
    check_remedy(CAUSE_TRIMMING, threaded, NULL, NULL,
                 "MALLOC_TRIM_THRESHOLD_=8589934592 MALLOC_TOP_PAD_=67108864");
    check_remedy(CAUSE_CONTENTION, arena, NULL, NULL, "MALLOC_ARENA_MAX=256");
    check_remedy(CAUSE_CONTENTION, naps, NULL, NULL, "none");
    check_remedy(CAUSE_FEWER_ALLOCATIONS, fewer_blocks, NULL, NULL, "none");
}

TEST(remedies_override_the_users_settings_and_keep_the_rest)
{
    check_remedy(CAUSE_MMAP, mapping, "MALLOC_MMAP_MAX_=9 ./app", NULL,
                 "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=1073741824");
    check_remedy(CAUSE_FAST_PATH, small_blocks, NULL, "glibc.pthread.rseq=0",
                 "GLIBC_TUNABLES=glibc.pthread.rseq=0:glibc.malloc.tcache_count=65535");
    check_remedy(CAUSE_MMAP, mapping, "GLIBC_TUNABLES=glibc.pthread.rseq=0 ./app", NULL, "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_program_gets_its_cause_and_no_other),
        cmocka_unit_test(lookalikes_are_not_taken_for_causes),
        cmocka_unit_test(noise_is_no_evidence),
        cmocka_unit_test(a_small_part_of_the_difference_is_no_cause),
        cmocka_unit_test(faults_are_blamed_only_on_glibc_and_only_if_they_recur),
        cmocka_unit_test(without_samples_of_the_calls_sizes_decide),
        cmocka_unit_test(a_cause_of_faults_needs_its_remedy_to_remove_them),
        cmocka_unit_test(contention_is_withdrawn_if_it_goes_and_the_time_stays),
        cmocka_unit_test(remedies_fit_the_program),
        cmocka_unit_test(remedies_override_the_users_settings_and_keep_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
