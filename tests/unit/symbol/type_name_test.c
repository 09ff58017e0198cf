#include "unit.h"

#include "symbol/names/type_name.h"

#include <stdlib.h>
#include <string.h>

static void check(const char *name, bool is_rust, const char *expected)
{
    char *shortened = type_name_shorten(name, is_rust);
    assert_string_equal(shortened, expected);
    free(shortened);
}

#define GNU_STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

TEST(default_arguments_and_the_librarys_namespaces_go)
{
    check(GNU_STRING, false, "string");
    check("std::deque<" GNU_STRING ", std::allocator<" GNU_STRING " > >", false, "deque<string>");
    check("std::__1::map<long unsigned int, app::Order *, std::__1::less<long unsigned int>, "
          "std::__1::allocator<std::__1::pair<const long unsigned int, app::Order *> > >",
          false, "map<unsigned long, app::Order*>");
    check("std::queue<int, std::deque<int, std::allocator<int> > >", false, "queue<int>");
    check("std::unique_ptr<(anonymous namespace)::Job, std::default_delete<Job> >", false,
          "unique_ptr<Job>");
}

TEST(what_the_programmer_chose_stays)
{
    check("std::set<int, std::greater<int>, std::allocator<int> >", false,
          "set<int, greater<int>>");
    check("std::map<int, int, std::less<int>, Pool<int> >", false,
          "map<int, int, less<int>, Pool<int>>");
    check("std::function<void(int, std::allocator<int>)>", false,
          "function<void(int, allocator<int>)>");
    check("mystd::string", false, "mystd::string");
}

TEST(a_shared_pointers_block_is_named_by_its_value)
{
    check("std::_Sp_counted_ptr_inplace<Order, std::allocator<void>, (__gnu_cxx::_Lock_policy)2>",
          false, "Order");
    check("alloc::rc::RcInner<core::cell::RefCell<app::Node>>", true, "RefCell<Node>");
}

TEST(rust_names_lose_their_paths)
{
    check("std::collections::hash::map::HashMap<alloc::string::String, alloc::vec::Vec<(u8, "
          "app::{impl#0}::Item), alloc::alloc::Global>, std::hash::random::RandomState>",
          true, "HashMap<String, Vec<(u8, Item)>>");
    check("alloc::boxed::Box<dyn core::ops::function::Fn(u8) -> u8, alloc::alloc::Global>", true,
          "Box<dyn Fn(u8) -> u8>");
    check("alloc::vec::Vec<&str, alloc::alloc::Global>", true, "Vec<&str>");
}

TEST(a_long_or_deep_name_is_cut)
{
    char name[5000] = "";
    for (size_t i = 0; i + 1 < sizeof name; i++)
        name[i] = "a<"[i % 2];
    char *shortened = type_name_shorten(name, false);
    assert_int_equal(strlen(shortened), MAX_TYPE_NAME);
    assert_string_equal(shortened + MAX_TYPE_NAME - 3, "...");
    free(shortened);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(default_arguments_and_the_librarys_namespaces_go),
        cmocka_unit_test(what_the_programmer_chose_stays),
        cmocka_unit_test(a_shared_pointers_block_is_named_by_its_value),
        cmocka_unit_test(rust_names_lose_their_paths),
        cmocka_unit_test(a_long_or_deep_name_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
