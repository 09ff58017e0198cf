#include "base/memory.h"
#include "symbol/demangle.h"
#include "unit.h"

#include <stdlib.h>

static void check(const char *symbol, const char *expected)
{
    char *name = demangle(symbol);
    assert_string_equal(name, expected);
    free(name);
}

TEST(c_names_lose_only_versions_and_clone_suffixes)
{
    check("", "");
    check("fopen@@GLIBC_2.2.5", "fopen");
    check("grow.part.0.cold", "grow");
    check("grow.isra.0", "grow");
    check("grow.constprop.1", "grow");
    check("grow.llvm.123", "grow");
    check("nested.2", "nested");
    check("runtime.mallocgc", "runtime.mallocgc");
    check("main.partition", "main.partition");
}

TEST(cxx_names_keep_template_arguments_but_not_signatures)
{
    check("_Znwm", "operator new");
    check("_ZNK4demo8Pipeline3endEv.cold", "demo::Pipeline::end");
    check("_ZNSt6vectorIiSaIiEE9push_backERKi",
          "std::vector<int, std::allocator<int> >::push_back");
    check("_Z3maxIiET_S0_S0_", "max<int>");
    check("_ZN4demo4nameB5cxx11Ev", "demo::name");
    check("_ZN4demo12_GLOBAL__N_14fillEi", "demo::(anonymous namespace)::fill");
    check("_ZNKSt8functionIFviEEclEi", "std::function<void (int)>::operator()");
    check("_ZZNK1A3runEPFviEENKUliE_clEi", "A::run::{lambda(int)#1}::operator()");
    check("_ZZN1AclEiENKUlvE_clEv", "A::operator()::{lambda()#1}::operator()");
    check("_ZZ3runIiEvT_ENKUlS0_E_clIcEEDaS0_", "run<int>::{lambda(auto:1)#1}::operator()<char>");
    check("_ZThn8_NK1A3runEi", "non-virtual thunk to A::run");
    check("_Z3runIFPivEEvv", "run<int* ()>");
    check("_Zbroken", "_Zbroken");
}

TEST(long_cxx_names_are_demangled)
{
    char *expected = xasprintf("n%02000d", 0), *symbol = xasprintf("_Z2001%sv", expected);
    check(symbol, expected);
    free(symbol);
    free(expected);
}

TEST(rust_names_lose_their_hashes)
{
    check("_ZN5alloc3vec12Vec$LT$T$GT$4push17h0123456789abcdefE.llvm.42",
          "alloc::vec::Vec<T>::push");
    check("_ZN32_$LT$a..part..B$u20$as$u20$C$GT$3run17h0123456789abcdefE",
          "<a::part::B as C>::run");
    check("_RNvCs1234_4demo4grow", "demo::grow");
    check("_RINvCs1234_4demo4growmEB2_.llvm.7", "demo::grow::<u32>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_names_lose_only_versions_and_clone_suffixes),
        cmocka_unit_test(cxx_names_keep_template_arguments_but_not_signatures),
        cmocka_unit_test(long_cxx_names_are_demangled),
        cmocka_unit_test(rust_names_lose_their_hashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
