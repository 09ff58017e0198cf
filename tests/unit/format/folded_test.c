#include "format/writers.h"
#include "sample_profile.h"

TEST(equal_stacks_merge_and_names_cannot_break_a_line)
{
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "main/f|g/operator new");
    sample_row(&profile, 0, "main|f/g/operator new");
    sample_row(&profile, 0, "main/unused");
    sample_row(&profile, 0, "main/new<[u8; 4]>\n\033[2J\xff é");
    sample_row(&profile, 0, "");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 1, 2, 0, 4, 8);

    struct query query;
    struct error error;
    assert_true(query_init(&query, &profile, &(struct query_options){.keep_wrappers = 1}, &error));
    char text[256];
    FILE *stream = fmemopen(text, sizeof text, "w");
    folded_write(&query, stream);
    fclose(stream);
    assert_string_equal(text, "main;f;g;operator new 3\n"
                              "main;new<[u8\\x3b 4]>\\x0a\\x1b[2J\\xff é 4\n"
                              "[no stack] 8\n");
    query_free(&query);
    profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_merge_and_names_cannot_break_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
