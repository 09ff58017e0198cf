#include "unit.h"

#include "record/code/generated.h"
#include "record/code/symbolizer.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define NO_SUCH_PID 0x40000000u
#define PATIENCE_NS 60000000000u

/* Frees the stacks before the names are asked for, as a recording does. */
static struct profile name_all(struct stacks *stacks)
{
    struct profile profile;
    profile_init(&profile);
    struct symbolizer *symbolizer = symbolizer_start();
    size_t count = stacks->locations.count;
    symbolizer_feed(symbolizer, stacks);
    stacks_free(stacks);
    assert_true(symbolizer_wait(symbolizer, count, PATIENCE_NS));
    symbolizer_fill(symbolizer, count, &profile);
    symbolizer_stop(symbolizer);
    return profile;
}

TEST(a_profile_holds_no_kernel_address)
{
    struct stacks stacks;
    stacks_init(&stacks);
    uint32_t kernel = stacks_module(&stacks, KERNEL_MODULE, "", 0, 0);
    stacks_location(&stacks, kernel, 0xffff000000001234);
    stacks_location(&stacks, kernel, 0xffffffff81001234);
    struct profile profile = name_all(&stacks);
    VEC_EACH (location, profile.locations)
        assert_int_equal(location->address, 0);
    assert_string_equal(profile_text(&profile, profile.functions.items[0].name), PROFILE_KERNEL);
    profile_free(&profile);
}

static void check_limit(uint32_t processes, uint64_t addresses, size_t limit)
{
    struct stacks stacks;
    stacks_init(&stacks);
    for (uint32_t process = 0; process < processes; process++)
        for (uint64_t address = 0; address < addresses; address++)
            generated_location(&stacks, NO_SUCH_PID + process, address, 1);
    struct profile profile = name_all(&stacks);
    assert_int_equal(profile.locations.count, limit + 1);
    assert_int_equal(profile.functions.count, 1);
    assert_string_equal(profile_text(&profile, profile.functions.items[0].name), PROFILE_GENERATED);
    assert_int_equal(profile.notes.count, 1);
    assert_non_null(strstr(profile.notes.items[0].text, "keeps track of"));
    profile_free(&profile);
}

TEST(junk_addresses_are_one_function_and_take_bounded_room)
{
    check_limit(1, 501000, 500000);
    check_limit(5000, 1, 4096);
}

/* The line of an address in libc that a sampler has seen first. */
static uint32_t line_in_libc(bool is_reported_too, useconds_t run_time, bool has_ended)
{
    Dl_info libc;
    assert_true(dladdr(dlsym(RTLD_NEXT, "ftok"), &libc));
    uint64_t address = (uintptr_t)libc.dli_saddr - (uintptr_t)libc.dli_fbase;
    struct stacks stacks;
    stacks_init(&stacks);
    uint32_t module = stacks_module(&stacks, libc.dli_fname, "", 0, 0);
    stacks_location(&stacks, module, address);
    struct symbolizer *symbolizer = symbolizer_start();
    symbolizer_feed(symbolizer, &stacks);
    if (is_reported_too)
        stacks_reported_location(&stacks, module, address);
    usleep(run_time);
    symbolizer_feed(symbolizer, &stacks);
    if (has_ended)
        symbolizer_end_run(symbolizer);

    struct profile profile;
    profile_init(&profile);
    assert_true(symbolizer_wait(symbolizer, 1, PATIENCE_NS));
    symbolizer_fill(symbolizer, 1, &profile);
    assert_string_equal(profile_text(&profile, profile.functions.items[0].name), "ftok");
    uint32_t line = profile.frames.items[0].line;
    symbolizer_stop(symbolizer);
    profile_free(&profile);
    stacks_free(&stacks);
    return line;
}

TEST(only_the_samples_of_a_brief_run_may_lack_the_lines_of_libc)
{
    line_in_libc(false, 0, true); /* which on a busy machine is not brief */
    assert_int_not_equal(line_in_libc(true, 0, true), 0);
    assert_int_not_equal(line_in_libc(false, 60000, true), 0);
    assert_int_not_equal(line_in_libc(false, 0, false), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_holds_no_kernel_address),
        cmocka_unit_test(only_the_samples_of_a_brief_run_may_lack_the_lines_of_libc),
        cmocka_unit_test(junk_addresses_are_one_function_and_take_bounded_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
