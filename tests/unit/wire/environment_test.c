#include "unit.h"

#include "wire/environment.h"
#include "wire/ticket.h"

#include <string.h>

#define AGENT "/opt/lib/" AGENT_FILE_NAME
#define TICKET TICKET_VARIABLE "=new"
#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

static const struct injection injection = {AGENT, TICKET};

/* cmocka's allocator notices a write past the size that was asked for. */
static void check_rewrite(char **before, bool inject, char **expected)
{
    void *space = test_malloc(environment_rewrite_size(before, &injection));
    char **after = environment_rewrite(before, &injection, inject, space);
    assert_int_equal(environment_is_injected(after, &injection), inject);
    for (; *expected; expected++, after++) {
        assert_non_null(*after);
        assert_string_equal(*after, *expected);
    }
    assert_null(*after);
    test_free(space);
}

TEST(no_environment_is_an_empty_one)
{
    check_rewrite(NULL, true, LIST("LD_PRELOAD=" AGENT, TICKET));
    check_rewrite(NULL, false, LIST(NULL));
}

TEST(the_agent_goes_before_other_libraries)
{
    check_rewrite(LIST("LD_PRELOAD= a.so::b.so c.so ", "A=1"), true,
                  LIST("A=1", "LD_PRELOAD=" AGENT ":a.so:b.so:c.so", TICKET));
    check_rewrite(LIST("LD_PRELOAD=a.so"), true, LIST("LD_PRELOAD=" AGENT ":a.so", TICKET));
    assert_false(environment_is_injected(LIST("LD_PRELOAD=a.so:" AGENT, TICKET), &injection));
}

TEST(every_trace_of_any_agent_goes)
{
    char **before = LIST("LD_PRELOAD=" AGENT ":a.so:/old/" AGENT_FILE_NAME, TICKET_VARIABLE "=old");
    check_rewrite(before, false, LIST("LD_PRELOAD=a.so"));
    check_rewrite(before, true, LIST("LD_PRELOAD=" AGENT ":a.so", TICKET));
    check_rewrite(LIST("LD_PRELOAD=" AGENT, TICKET), false, LIST(NULL));
}

TEST(similar_names_stay)
{
    char **before = LIST("LD_PRELOAD_64=x", "LD_PRELOAD", "", "LD_PRELOAD=/mylibcairn.so");
    check_rewrite(before, false, before);
}

TEST(the_last_of_several_counts)
{
    check_rewrite(LIST("LD_PRELOAD=a.so", "LD_PRELOAD=b.so"), false, LIST("LD_PRELOAD=b.so"));
}

TEST(a_ticket_is_read_back_only_if_whole)
{
    struct wire_ticket ticket = {UINT64_MAX, 0x0123456789abcdef, 1, 0, {2, 5}}, parsed;
    char entry[TICKET_ENTRY_SIZE], *value = entry + sizeof TICKET_VARIABLE;
    ticket_format(&ticket, entry);
    assert_true(ticket_parse(value, &parsed));
    assert_memory_equal(&parsed, &ticket, sizeof ticket);
    for (size_t length = strlen(value); length--;) {
        value[length] = '\0';
        assert_false(ticket_parse(value, &parsed));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_environment_is_an_empty_one),
        cmocka_unit_test(the_agent_goes_before_other_libraries),
        cmocka_unit_test(every_trace_of_any_agent_goes),
        cmocka_unit_test(similar_names_stay),
        cmocka_unit_test(the_last_of_several_counts),
        cmocka_unit_test(a_ticket_is_read_back_only_if_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
