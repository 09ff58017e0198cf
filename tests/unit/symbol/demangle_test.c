#include "base/memory.h"
#include "symbol/names/demangle.h"
#include "unit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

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

TEST(d_names_keep_template_arguments_but_not_parameters)
{
    check("_D4shop4cart__T4CartTiZQi11marked_siteMFNbNimZPv",
          "shop.cart.Cart!(int).Cart.marked_site");
    check("_D4shop5outerFiZ5innerMxFZv", "shop.outer.inner");
    check("_Dmain", "D main");
    check("_DYNAMIC", "_DYNAMIC");
}

/* Frees `text`. */
static char *extend(char *text, const char *more)
{
    char *longer = xasprintf("%s%s", text, more);
    free(text);
    return longer;
}

/* Frees the symbol. */
static void check_cut(char *symbol, const char *start)
{
    char *name = demangle(symbol);
    assert_memory_equal(name, start, strlen(start));
    assert_in_range(strlen(name), strlen(start), MAX_NAME_LENGTH);
    free(name);
    free(symbol);
}

/* Each level holds the one before twice, so whole they would have terabytes. */
TEST(names_that_double_at_every_level_are_cut)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char *cxx = xstrdup("_Z1fI1PIiiE"), *rust = xstrdup("_RINvC1a1f");
    char *d = xstrdup("_D1a__T1fT");
    for (int level = 1; level < 36; level++)
        cxx = extend(cxx, (char[]){'S', '0', '_', 'I', 'S', (char)toupper(digits[level]), '_', 'S',
                                   (char)toupper(digits[level]), '_', 'E', 0});
    check_cut(extend(cxx, "Evv"), "f<P<int, int>, P<P<int, int>, P<int, int> >, ");

    enum { LEVELS = 40, FIRST = sizeof "INvC1a1f" - 1 };
    for (int level = 0; level < LEVELS; level++)
        rust = extend(rust, "T");
    rust = extend(rust, "h");
    for (int level = LEVELS; level; level--)
        rust = extend(rust, (char[]){'B', digits[FIRST + level - 1], '_', 'E', 0});
    check_cut(extend(rust, "E"), "a::f::<((((");

    d = extend(d, "Hii");
    for (int level = 0; level < LEVELS; level++)
        d = extend(d, level ? "THQhQj" : "THQfQh");
    check_cut(extend(d, "Z1fFZv"), "_D1a__T1f");
}

TEST(names_that_are_cut_keep_their_ends_and_stay_apart)
{
    char *one = xasprintf("first%0*d%0*dlast", 9000, 1, 9000, 0);
    char *other = xasprintf("first%0*d%0*dlast", 9000, 2, 9000, 0);
    char *cut = name_cut(one), *other_cut = name_cut(other);
    assert_in_range(strlen(cut), 1, MAX_NAME_LENGTH);
    assert_memory_equal(cut, "first", strlen("first"));
    assert_string_equal(cut + strlen(cut) - strlen("last"), "last");
    assert_string_not_equal(cut, other_cut);
    free(one);
    free(other);
    free(cut);
    free(other_cut);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_names_lose_only_versions_and_clone_suffixes),
        cmocka_unit_test(cxx_names_keep_template_arguments_but_not_signatures),
        cmocka_unit_test(long_cxx_names_are_demangled),
        cmocka_unit_test(rust_names_lose_their_hashes),
        cmocka_unit_test(d_names_keep_template_arguments_but_not_parameters),
        cmocka_unit_test(names_that_double_at_every_level_are_cut),
        cmocka_unit_test(names_that_are_cut_keep_their_ends_and_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
