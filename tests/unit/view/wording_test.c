#include "base/text.h"
#include "unit.h"
#include "view/common/labels.h"

#include <stdlib.h>

static void assert_text(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    free(actual);
}

TEST(figures_round_without_misleading)
{
    assert_string_equal(figure_count(2133657).text, "2,133,657");
    assert_string_equal(figure_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(figure_bytes(1023).text, "1023 B");
    assert_string_equal(figure_bytes(11010048).text, "10.5 MiB");
    assert_string_equal(figure_bytes((1 << 20) - 1).text, "1.0 MiB");
    assert_string_equal(figure_bytes(167 << 10).text, "167 KiB");
    assert_string_equal(figure_duration(2410000000).text, "2.41 s");
    assert_string_equal(figure_duration(999999).text, "1.00 ms");
    assert_string_equal(figure_value(64000 << 10, PROFILE_UNIT_BYTE_MILLISECONDS).text,
                        "64.0 KiB·s");
    assert_string_equal(figure_percent(1, 1000000).text, "<0.1%");
    assert_string_equal(figure_percent(999999, 1000000).text, "99.9%");
    assert_string_equal(figure_percent(0, 0).text, "0%");
}

TEST(template_arguments_go_from_the_inside_out_and_then_scopes)
{
    const char *name = "ns::Map<Key<char, Traits<char> >, int>::insert";
    assert_text(shorten_function(name, 46), name);
    assert_text(shorten_function(name, 45), "ns::Map<Key<char, Traits<…> >, int>::insert");
    assert_text(shorten_function(name, 42), "ns::Map<Key<…>, int>::insert");
    assert_text(shorten_function(name, 27), "ns::Map<…>::insert");
    assert_text(shorten_function(name, 17), "…::Map<…>::insert");
    assert_text(shorten_function(name, 16), "…::insert");
    assert_text(shorten_function(name, 6), "…::in…");
    for (size_t width = 1; width < 50; width++) {
        char *shortened = shorten_function(name, width);
        assert_in_range(text_width(shortened), 1, width);
        free(shortened);
    }
}

TEST(operators_and_rust_scopes_are_not_brackets)
{
    assert_text(shorten_function("Box<Long, Long>::operator<", 20), "Box<…>::operator<");
    assert_text(shorten_function("operator<< <Long, Long>", 20), "operator<< <…>");
    assert_text(shorten_function("Box<Long, Long>::operator->", 20), "Box<…>::operator->");
    assert_text(shorten_function("Set<&A::operator>, Long>::add", 20), "Set<…>::add");
    assert_text(shorten_function("my_operator<Long, Long>::f", 20), "my_operator<…>::f");
    assert_text(shorten_function("call<fn(u8) -> u8, Long>::run", 20), "call<…>::run");
    assert_text(shorten_function("<Bag<Long, Long> as Add>::add", 22), "<Bag<…> as Add>::add");
}

TEST(paths_lose_folders_and_wide_characters_count_twice)
{
    assert_text(shorten_path("/usr/include/c++/vector", 14), "…/c++/vector");
    assert_text(shorten_text("日本語のテキスト", 8), "日本語…");
}

TEST(only_printable_utf8_is_kept)
{
    assert_text(text_printable("é日\t\033\x7f", "\t"), "é日\t\\x1b\\x7f");
    assert_text(text_printable("\xc2\x9b \xe2\x80\xae\xe2\x80\xac", ""),
                "\\xc2\\x9b \\xe2\\x80\\xae\\xe2\\x80\\xac");
    assert_text(text_printable("\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe6\x97", ""),
                "\\xc0\\xaf \\xed\\xa0\\x80 \\xf4\\x90\\x80\\x80 \\xe6\\x97");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_round_without_misleading),
        cmocka_unit_test(template_arguments_go_from_the_inside_out_and_then_scopes),
        cmocka_unit_test(operators_and_rust_scopes_are_not_brackets),
        cmocka_unit_test(paths_lose_folders_and_wide_characters_count_twice),
        cmocka_unit_test(only_printable_utf8_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
