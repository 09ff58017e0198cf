#include "damage.h"
#include "sample_holders.h"
#include "view/json/json.h"
#include "view/text/holder_text.h"

static struct profile make_shop(uint64_t audit_bytes)
{
    struct profile profile;
    sample_init(&profile);
    sample_row(&profile, 0, "main/place/make_text/operator new");
    sample_row(&profile, 0, "main/place");
    sample_row(&profile, 0, "main/link_pair");
    SAMPLE_COLUMN(&profile, METRIC_PEAK, 60 << 20, 0, 0);
    SAMPLE_COLUMN(&profile, PER_PROCESS_PREFIX "peak", 60 << 20, 0, 0);
    sample_scan(&profile, 0, MOMENT_PEAK, "", 1500000000);
    uint32_t book = sample_holder(&profile, PROFILE_NONE, HOLDER_GLOBAL, "book", "Book*");
    profile.holders.items[book].file = sample_text(&profile, "/src/shop.cpp");
    profile.holders.items[book].line = 27;
    uint32_t audit = sample_holder(&profile, book, HOLDER_FIELD, "audit", "deque<string>");
    profile.holders.items[audit].element_type = sample_text(&profile, "string");
    profile.holders.items[audit].count = 90000;
    sample_holding(&profile, 0, "string", audit_bytes);
    sample_holder(&profile, book, HOLDER_FIELD, "by_id", "unordered_map<int, shared_ptr<Order>>");
    sample_holding(&profile, 1, "Order", 15 << 20);
    sample_holding(&profile, 0, "string", 5 << 20);
    sample_holder(&profile, PROFILE_NONE, HOLDER_SHARED, "book, index", "");
    sample_holding(&profile, 1, "Order", 3 << 20);
    uint32_t lost = sample_holder(&profile, PROFILE_NONE, HOLDER_LOST, "", "");
    sample_holder(&profile, lost, HOLDER_OBJECTS, "", "");
    sample_holding(&profile, 2, "", 1 << 20);
    sample_holder(&profile, PROFILE_NONE, HOLDER_GLOBAL, "stdout", "");
    sample_holding(&profile, 1, "", 1000);
    return profile;
}

static void assert_printed(struct profile *profiles, size_t count, bool by_type, size_t width,
                           const char *expected)
{
    char text[4096];
    struct query queries[SIDES];
    struct holder_tree tree;
    struct error error;
    for (size_t i = 0; i < count; i++)
        assert_true(query_init(&queries[i], &profiles[i], &(struct query_options){0}, &error));
    struct holder_options options = {.by_type = by_type, .threshold = HOLDER_THRESHOLD};
    assert_true(holder_tree_build(&tree, queries, count, options, &error));
    FILE *stream = fmemopen(text, sizeof text, "w");
    print_holders(&(struct terminal){stream, width, false}, &tree);
    fclose(stream);
    assert_string_equal(text, expected);
    holder_tree_free(&tree);
    for (size_t i = 0; i < count; i++) {
        query_free(&queries[i]);
        profile_free(&profiles[i]);
    }
}

TEST(the_tree_reads_well)
{
    assert_printed((struct profile[]){make_shop(32 << 20)}, 1, false, 120,
                   "Held near the peak: 56.0 MiB · scanned at 93.3% of the peak of 60.0 MiB · at "
                   "1.50 s · 98.2% has a type\n"
                   "\n"
                   "     held          blocks\n"
                   " 52.0 MiB  92.9%  545,258  book  Book*  shop.cpp:27\n"
                   " 32.0 MiB  57.1%  335,544  ├ .audit  deque<string>  90,000 × string  from "
                   "make_text (app.c:7)\n"
                   " 20.0 MiB  35.7%  209,714  └ .by_id  unordered_map<int, shared_ptr<Order>>  "
                   "75% from place (app.c:7)\n"
                   "  3.0 MiB   5.4%   31,457  [shared by book, index]  from place (app.c:7)\n"
                   "  1.0 MiB   1.8%   10,485  [lost]\n"
                   "  1.0 MiB   1.8%   10,485  └ [from link_pair]  at app.c:7\n"
                   "   1000 B  <0.1%       10  1 other holder\n");
    assert_printed((struct profile[]){make_shop(32 << 20)}, 1, false, 80,
                   "Held near the peak: 56.0 MiB · scanned at 93.3% of the peak of 60.0 MiB\n"
                   "       at 1.50 s · 98.2% has a type\n"
                   "\n"
                   "     held          blocks\n"
                   " 52.0 MiB  92.9%  545,258  book  Book*  shop.cpp:27\n"
                   " 32.0 MiB  57.1%  335,544  ├ .audit  deque<string>  from app.c:7\n"
                   " 20.0 MiB  35.7%  209,714  └ .by_id  unordered_map<…>  75% from app.c:7\n"
                   "  3.0 MiB   5.4%   31,457  [shared by book, index]  from place (app.c:7)\n"
                   "  1.0 MiB   1.8%   10,485  [lost]\n"
                   "  1.0 MiB   1.8%   10,485  └ [from link_pair]  at app.c:7\n"
                   "   1000 B  <0.1%       10  1 other holder\n");
}

TEST(types_say_where_they_are)
{
    assert_printed(
        (struct profile[]){make_shop(32 << 20)}, 1, true, 100,
        "Held near the peak: 56.0 MiB · scanned at 93.3% of the peak of 60.0 MiB · at 1.50 s\n"
        "       98.2% has a type\n"
        "\n"
        "     held          blocks\n"
        " 37.0 MiB  66.1%  387,972  string  86% in book.audit  from make_text (app.c:7)\n"
        " 18.0 MiB  32.1%  188,743  Order  83% in book.by_id  from place (app.c:7)\n"
        "  1.0 MiB   1.8%   10,485  [from link_pair]  in [lost]  at app.c:7\n"
        "   1000 B  <0.1%       10  1 other type\n");
}

TEST(a_comparison_shows_only_what_changed)
{
    assert_printed((struct profile[]){make_shop(8 << 20), make_shop(32 << 20)}, 2, false, 120,
                   "Held near the peak: 32.0 MiB → 56.0 MiB · +24.0 MiB · 98.2% has a type\n"
                   "\n"
                   "    change               old       new\n"
                   " +24.0 MiB  +85.7%  28.0 MiB  52.0 MiB  book  Book*  shop.cpp:27\n"
                   " +24.0 MiB    ×4.0   8.0 MiB  32.0 MiB  └ .audit  deque<string>  90,000 × "
                   "string  from make_text (app.c)\n");
}

static bool print_all(FILE *stream, const struct profile *profile, uint64_t seed)
{
    struct query query;
    struct holder_tree tree;
    struct error error;
    if (!query_init(&query, profile, &(struct query_options){0}, &error))
        return false;
    bool ok =
        holder_tree_build(&tree, &query, 1, (struct holder_options){.by_type = seed % 2}, &error);
    if (ok) {
        print_holders(&(struct terminal){stream, 20 + seed / 2 % 100, false}, &tree);
        json_finish(stream, json_new_holders(&tree), &(struct notes){0});
    }
    holder_tree_free(&tree);
    query_free(&query);
    return ok;
}

TEST(a_damaged_table_is_refused_or_printed_as_plain_text)
{
    uint64_t seed = 1;
    size_t printed = 0;
    for (int i = 0; i < 1000; i++) {
        struct profile profile = make_shop(32 << 20);
        printed += print_damaged(&profile, SIZE_MAX, print_all, &seed);
    }
    assert_true(printed > 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_reads_well),
        cmocka_unit_test(types_say_where_they_are),
        cmocka_unit_test(a_comparison_shows_only_what_changed),
        cmocka_unit_test(a_damaged_table_is_refused_or_printed_as_plain_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
