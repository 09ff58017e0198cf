#include "unit.h"

#include "record/ledger/generated.h"
#include "record/namer.h"

#include <string.h>

#define NO_SUCH_PID 0x40000000u
#define PATIENCE_NS 60000000000u

/* Frees the stacks before the names are asked for, as a recording does. */
static struct profile name_all(struct stacks *stacks)
{
    struct profile profile;
    profile_init(&profile);
    struct namer *namer = namer_start();
    size_t count = stacks->locations.count;
    namer_feed(namer, stacks);
    stacks_free(stacks);
    assert_true(namer_wait(namer, count, PATIENCE_NS));
    namer_fill(namer, count, &profile);
    namer_stop(namer);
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
    assert_int_equal(profile.warnings.count, 1);
    assert_non_null(strstr(profile_text(&profile, profile.warnings.items[0]), "keeps track of"));
    profile_free(&profile);
}

TEST(junk_addresses_are_one_function_and_take_bounded_room)
{
    check_limit(1, 501000, 500000);
    check_limit(5000, 1, 4096);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_holds_no_kernel_address),
        cmocka_unit_test(junk_addresses_are_one_function_and_take_bounded_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
