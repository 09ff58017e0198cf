#include "query/code/origin.h"
#include "sample_profile.h"

TEST(modules_are_judged_by_their_folders_and_names)
{
    static const struct {
        const char *path;
        enum module_origin origin;
    } cases[] = {
        {"/home/a/shop/build/libcart.so", MODULE_BUILT},
        {"/usr/src/app/server", MODULE_BUILT},
        {"/usr/lib/postgresql/15/bin/postgres", MODULE_INSTALLED},
        {"/srv/env/lib/python3.12/site-packages/numpy/core.so", MODULE_INSTALLED},
        {"/srv/tools/lib/libopenblas.so.0", MODULE_INSTALLED},
        {"/srv/tools/bin/python3.13", MODULE_RUNTIME},
        {"/home/a/bundle/libstdc++.so.6", MODULE_RUNTIME},
        {"linux-vdso.so.1", MODULE_RUNTIME},
        {"[kernel]", MODULE_RUNTIME},
    };
    struct profile profile;
    profile_init(&profile);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        VEC_PUSH(profile.modules,
                 (struct profile_module){.path = sample_text(&profile, cases[i].path)});
    enum module_origin *origins = find_module_origins(&profile);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (origins[i] != cases[i].origin)
            fail_msg("%s has origin %d", cases[i].path, origins[i]);
    free(origins);
    profile_free(&profile);
}

TEST(a_project_may_itself_lie_in_a_folder_for_dependencies)
{
    assert_true(is_foreign_source("/a/shop/vendor/zip.c", "/a/shop/build/shop"));
    assert_true(is_foreign_source("third_party/zip.c", "/a/shop/build/shop"));
    assert_false(is_foreign_source("/a/vendor/shop/main.c", "/a/vendor/shop/build/shop"));
    assert_true(is_foreign_source("/a/vendor/shop/deps/zip.c", "/a/vendor/shop/build/shop"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(modules_are_judged_by_their_folders_and_names),
        cmocka_unit_test(a_project_may_itself_lie_in_a_folder_for_dependencies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
