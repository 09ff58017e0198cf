#include "damage.h"
#include "sample_holders.h"
#include "view/graph/graph.h"
#include "view/html/page.h"

static bool print_pages(FILE *stream, const struct profile *profile, uint64_t seed)
{
    struct query queries[2];
    struct error error;
    if (!query_init(&queries[0], profile, &(struct query_options){0}, &error))
        return false;
    queries[1] = queries[0];
    struct notes notes = {0};
    struct page_options options = {.paths = {"old.cairn", "new.cairn"},
                                   .max_stacks = random_below(&seed, 150),
                                   .with_source = true};
    page_write(stream, queries, 1 + random_below(&seed, 2), options, &notes);
    flame_write_svg(stream, &queries[0], FLAME_DEFAULT_THRESHOLD, &notes);
    notes_free(&notes);
    query_free(&queries[0]);
    return true;
}

TEST(whatever_passes_validation_makes_a_page)
{
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 200; round++) {
        struct profile profile;
        sample_random(&profile, round % 8);
        if (round % 3 == 0)
            sample_random_holders(&profile, round % 8);
        accepted += print_damaged(&profile, round % 2 ? SIZE_MAX : 200, print_pages, &seed);
    }
    assert_true(accepted > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(whatever_passes_validation_makes_a_page)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
