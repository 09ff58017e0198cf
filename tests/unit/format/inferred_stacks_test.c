/* Random call graphs, in the Callgrind format, against the stacks that are inferred from them. */
#include "format/import_samples.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { FUNCTIONS = 24, ROUNDS = 100 };

struct costs {
    int64_t own[FUNCTIONS];
    int64_t calls[FUNCTIONS][FUNCTIONS];
};

/* Function i is "f<i>", and runs in one line of its own. */
static struct profile import_costs(const struct costs *costs)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fputs("events: Ir\n", stream);
    for (int from = 0; from < FUNCTIONS; from++) {
        fprintf(stream, "fn=f%d\n%d %" PRId64 "\n", from, from + 1, costs->own[from]);
        for (int to = 0; to < FUNCTIONS; to++)
            if (costs->calls[from][to])
                fprintf(stream, "cfn=f%d\ncalls=1 %d\n%d %" PRId64 "\n", to, to + 1, from + 1,
                        costs->calls[from][to]);
    }
    fclose(stream);
    struct profile profile;
    struct error error;
    assert_true(import_file(&profile, (struct sample_file){text, size}, &error));
    free(text);
    return profile;
}

static struct profile_frame frame_at(const struct profile *profile, uint32_t stack)
{
    uint32_t location = profile->stacks.items[stack].location;
    return profile->frames.items[profile->locations.items[location].first_frame];
}

static uint32_t function_at(const struct profile *profile, uint32_t stack)
{
    return frame_at(profile, stack).line - 1;
}

static struct costs infer(const struct costs *given)
{
    struct profile profile = import_costs(given);
    const int64_t *values = profile_find_column(&profile, "Ir")->values;
    struct costs costs = {0};
    for (size_t row = 0; row < profile.rows.count; row++) {
        uint32_t stack = profile.rows.items[row].stack;
        costs.own[function_at(&profile, stack)] += values[row];
        for (uint32_t caller; (caller = profile.stacks.items[stack].parent); stack = caller)
            costs.calls[function_at(&profile, caller)][function_at(&profile, stack)] += values[row];
    }
    assert_in_range(profile.rows.count, 1, 25000);
    profile_free(&profile);
    return costs;
}

static int64_t random_cost(uint64_t *seed)
{
    return 1 + (int64_t)random_below(seed, (uint64_t)1 << random_below(seed, 40));
}

TEST(without_cycles_every_line_and_call_is_exact)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct costs given = {0};
        for (int stack = 0; stack <= round; stack++) {
            int64_t cost = random_cost(&seed);
            uint64_t from = random_below(&seed, 3);
            for (uint64_t to; (to = from + 1 + random_below(&seed, 8)) < FUNCTIONS; from = to)
                given.calls[from][to] += cost;
            given.own[from] += cost;
        }
        struct costs inferred = infer(&given);
        assert_memory_equal(&inferred, &given, sizeof given);
    }
}

TEST(in_any_graph_own_costs_are_exact_and_no_call_is_made_up)
{
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct costs given = {0};
        for (int i = 0; i <= round; i++) {
            given.own[random_below(&seed, FUNCTIONS)] += random_cost(&seed);
            int64_t *calls = given.calls[random_below(&seed, FUNCTIONS)];
            calls[random_below(&seed, FUNCTIONS)] += random_cost(&seed);
        }
        struct costs inferred = infer(&given);
        assert_memory_equal(inferred.own, given.own, sizeof given.own);
        for (int from = 0; from < FUNCTIONS; from++)
            for (int to = 0; to < FUNCTIONS; to++)
                assert_in_range(inferred.calls[from][to], 0, given.calls[from][to]);
    }
}

/* Each of the deep stacks walks the whole chain again, which uses up the steps. */
TEST(a_graph_that_takes_too_long_keeps_its_own_costs)
{
    enum { LENGTH = 8000 };
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    fputs("events: Ir\n", stream);
    for (int i = 0; i < LENGTH; i++)
        fprintf(stream, "fn=f%d\n1 1\ncfn=f%d\ncalls=1 1\n2 %d\n", i, i + 1, LENGTH - 1 - i);
    fclose(stream);
    struct profile profile;
    struct error error;
    assert_true(import_file(&profile, (struct sample_file){text, size}, &error));
    const int64_t *values = profile_find_column(&profile, "Ir")->values;
    int64_t total = 0, unknown = 0;
    string_id label = string_table_add(&profile.strings, "[callers unknown]");
    for (size_t row = 0; row < profile.rows.count; row++) {
        uint32_t caller = profile.stacks.items[profile.rows.items[row].stack].parent;
        total += values[row];
        if (caller && profile.functions.items[frame_at(&profile, caller).function].name == label)
            unknown += values[row];
    }
    assert_int_equal(total, LENGTH);
    assert_in_range(unknown, 1, LENGTH - 1);
    profile_free(&profile);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_cycles_every_line_and_call_is_exact),
        cmocka_unit_test(in_any_graph_own_costs_are_exact_and_no_call_is_made_up),
        cmocka_unit_test(a_graph_that_takes_too_long_keeps_its_own_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
