#include "query/code/standard_library.h"
#include "sample_profile.h"

static bool is_standard(const char *name, const char *symbol, const char *file)
{
    struct profile profile;
    sample_init(&profile);
    sample_location(&profile, name);
    struct profile_frame *frame = &profile.frames.items[profile.frames.count - 1];
    frame->file = sample_text(&profile, file);
    profile.functions.items[frame->function].linkage_name = sample_text(&profile, symbol);
    bool *standard = find_standard_functions(&profile), result = standard[frame->function];
    free(standard);
    profile_free(&profile);
    return result;
}

TEST(cxx_is_known_by_its_namespace_or_its_headers)
{
    assert_true(is_standard("std::swap<int>", "_ZSt4swapIiEvRT_S1_", ""));
    assert_true(is_standard("__pstl::f", "_ZN6__pstl1fEv", "/usr/include/c++/12/pstl/utils.h"));
    assert_false(is_standard("core::load", "_ZN4core4loadEv", "/src/core.cpp"));
}

TEST(rust_is_known_by_the_crate_that_defines_it)
{
    assert_true(is_standard("<a::A as alloc::S>::f", "_RNvXs_NtCs1_5alloc3vecNtCs2_1a1AB4_1f", ""));
    assert_false(is_standard("<u8 as core::F<a::A>>::f", "_RNvXCs2_1ahB2_1f", ""));
    assert_false(is_standard("a::f", "_ZN1a1f17h0123456789abcdefE", "library/alloc/src/macros.rs"));
    assert_true(is_standard("push<u8>", "push<u8>", "/rustc/1f/library/alloc/src/vec/mod.rs"));
}

TEST(an_implementation_is_standard_if_its_type_and_trait_are)
{
    assert_true(is_standard_name("<&mut [u16] as alloc::slice::Join<&str>>::join"));
    assert_true(is_standard_name("<alloc::vec::Vec<a::A>>::push"));
    assert_false(is_standard_name("<alloc::vec::Vec<T> as a::Load>::load"));
    assert_false(is_standard_name("<a::A as core::clone::Clone>::clone"));
    assert_false(is_standard_name("<module>"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_is_known_by_its_namespace_or_its_headers),
        cmocka_unit_test(rust_is_known_by_the_crate_that_defines_it),
        cmocka_unit_test(an_implementation_is_standard_if_its_type_and_trait_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
