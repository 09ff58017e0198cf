#include "query/compare/split.h"
#include "sample_profile.h"

#include <math.h>

enum { RUNS = 10, NAMED_ADDRESS = 0x98100 };

/* Times are in milliseconds, and each of CPU time is a sample. A location is "name",
 * "module@name" or "module@+0xADDRESS". */
struct cost {
    const char *stack;
    int64_t cpu, blocked;
};

static void add_location(struct profile *profile, uint32_t *stack, char *text)
{
    char *at = strchr(text, '@'), *name = at && at[1] == '+'
                                              ? xasprintf("%.*s%s", (int)(at - text), text, at + 1)
                                              : xstrdup(at ? at + 1 : text);
    uint32_t index = sample_location(profile, name);
    if (at) {
        *at = 0;
        struct profile_location *location = &profile->locations.items[index];
        location->module = (uint32_t)VEC_PUSH(
            profile->modules, (struct profile_module){.path = sample_text(profile, text)});

        location->address = at[1] == '+' ? strtoul(at + 2, NULL, 16) : NAMED_ADDRESS;
    }
    *stack = sample_call(profile, *stack, index);
    free(name);
}

static void make_profile(struct profile *profile, const struct cost *costs, int64_t elapsed)
{
    sample_init(profile);
    profile->duration_ns = (uint64_t)elapsed * 1000000;
    profile->cpu_source = PROFILE_CPU_PERF;
    for (const struct cost *cost = costs; cost->stack; cost++) {
        char *copy = xstrdup(cost->stack);
        uint32_t stack = 0;
        for (char *rest = copy; rest;)
            add_location(profile, &stack, strsep(&rest, "/"));
        VEC_PUSH(profile->rows, (struct profile_row){0, stack, 0});
        free(copy);
    }
    int64_t *cpu = profile_add_column(profile, METRIC_CPU, PROFILE_UNIT_MICROSECONDS);
    int64_t *wall = profile_add_column(profile, METRIC_WALL, PROFILE_UNIT_MICROSECONDS);
    int64_t *samples = profile_add_column(profile, METRIC_SAMPLES, PROFILE_UNIT_COUNT);
    for (size_t row = 0; row < profile->rows.count; row++) {
        samples[row] = costs[row].cpu;
        cpu[row] = 1000 * costs[row].cpu;
        wall[row] = 1000 * (costs[row].cpu + costs[row].blocked);
    }
}

#define COSTS(...) ((const struct cost[]){__VA_ARGS__, {0}})

struct side_data {
    int64_t elapsed, user, kernel;
    const struct cost *costs, *timer_costs;
};

static void check_sums(const struct split *split)
{
    int64_t old = 0, new = 0;
    for (const struct split_part *part = split->parts; part < split->parts + PARTS; part++) {
        old += part->change.old;
        new += part->change.new;
        struct change rest = breakdown_rest(&part->sites, part->sites.rows.count, part->change);
        assert_true(rest.old >= 0 && rest.new >= 0);
    }
    assert_int_equal(old, split->elapsed.old);
    assert_int_equal(new, split->elapsed.new);
}

/* The runs vary by 1% either way. The profiles are gone when it returns. */
static struct split make_split(struct side_data old, struct side_data new)
{
    struct profile profiles[SIDES], timers[SIDES];
    run_usage_list runs[SIDES] = {0};
    struct split_input inputs[SIDES];
    EACH_SIDE (side) {
        struct side_data data = side == SIDE_OLD ? old : new;
        for (int i = 0; i < RUNS; i++) {
            double scale = 1000 * (0.991 + 0.002 * i);
            VEC_PUSH(runs[side], (struct run_usage){.elapsed_us = scale * (double)data.elapsed,
                                                    .user_us = scale * (double)data.user,
                                                    .kernel_us = scale * (double)data.kernel});
        }
        make_profile(&profiles[side], data.costs ? data.costs : COSTS({0}), data.elapsed);
        make_profile(&timers[side], data.timer_costs ? data.timer_costs : COSTS({0}), data.elapsed);
        inputs[side] = (struct split_input){&runs[side], data.costs ? &profiles[side] : NULL, 1,
                                            data.timer_costs ? &timers[side] : NULL, NULL};
    }
    struct split split = split_build(inputs);
    EACH_SIDE (side) {
        profile_free(&timers[side]);
        profile_free(&profiles[side]);
        VEC_FREE(runs[side]);
    }
    check_sums(&split);
    return split;
}

#define assert_ms(change, before, after)                                \
    do {                                                                \
        assert_int_equal(llround((double)(change).old / 1000), before); \
        assert_int_equal(llround((double)(change).new / 1000), after);  \
    } while (0)

static struct change find(const struct breakdown *breakdown, const char *name)
{
    VEC_EACH (row, breakdown->rows)
        if (strcmp(row->place.name, name) == 0)
            return row->change;
    fail_msg("%s is not listed", name);
    return (struct change){0};
}

TEST(kernel_time_goes_to_its_cause_and_unchanged_code_is_noise)
{
    struct split split = make_split(
        (struct side_data){
            1000, 400, 600,
            .costs = COSTS({"main/scratch/libc.so.6@memset/[kernel]@asm_exc_page_fault", 500, 0},
                           {"main/scratch/libc.so.6@free/libc.so.6@brk/[kernel]", 100, 0},
                           {"main/index/operator new/libc.so.6@malloc", 100, 0},
                           {"main/compute", 290, 0}, {"main/index|std::map::insert", 10, 0},
                           {"[unsampled]", 50, 0})},
        (struct side_data){410, 400, 10,
                           .costs = COSTS({"main/scratch/libc.so.6@memset/[kernel]", 10, 0},
                                          {"main/index/libtcmalloc.so.4@+0x1234", 80, 0},
                                          {"main/compute", 310, 0},
                                          {"main/index|std::map::insert", 10, 0})});
    const struct split_part *parts = split.parts;
    assert_ms(parts[PART_KERNEL].change, 600, 10);
    assert_ms(parts[PART_ALLOCATOR].change, 100, 80);
    assert_ms(parts[PART_PROGRAM].change, 300, 320);
    assert_ms(split.trimming, 100, 0);
    assert_ms(find(&parts[PART_KERNEL].sites, "scratch"), 600, 10);
    assert_ms(find(&parts[PART_KERNEL].functions, "memset"), 500, 10);
    assert_ms(find(&parts[PART_ALLOCATOR].sites, "index"), 100, 80);
    assert_ms(find(&parts[PART_PROGRAM].sites, "index"), 10, 10);
    assert_int_equal(parts[PART_KERNEL].sites.rows.items[0].lines[0].place.line, 7);
    assert_false(change_is_noise(find(&parts[PART_KERNEL].sites, "scratch")));
    assert_true(change_is_noise(find(&parts[PART_PROGRAM].sites, "compute")));
    assert_true(change_is_noise(parts[PART_WAITING].change));
    split_free(&split);
}

TEST(a_stripped_libc_still_has_an_allocator)
{
    const struct cost *costs = COSTS({"main/libc.so.6@malloc/libc.so.6@+0x94800", 30, 0},
                                     {"main/libc.so.6@+0x95900", 20, 0}, /* reached by a jump */
                                     {"main/libc.so.6@realloc/libc.so.6@+0x152000", 10, 0},
                                     {"main/libc.so.6@+0x152000", 40, 0}); /* memcpy */
    struct side_data data = {100, 100, 0, .costs = costs};
    struct split split = make_split(data, data);
    assert_ms(split.parts[PART_ALLOCATOR].change, 60, 60);
    assert_ms(find(&split.parts[PART_ALLOCATOR].functions, "malloc"), 30, 30);
    assert_ms(find(&split.parts[PART_PROGRAM].sites, "main"), 40, 40);
    split_free(&split);
}

TEST(the_same_work_on_more_cpus_saves_waiting)
{
    const struct cost *costs = COSTS({"worker", 2000, 0}, {"main/libc.so.6@pthread_join", 0, 500});
    struct split split = make_split((struct side_data){2000, 2000, 0, .costs = costs},
                                    (struct side_data){500, 2000, 0, .costs = costs});
    assert_float_equal(split.cpus, 4, 1e-6);
    assert_ms(split.parts[PART_PROGRAM].change, 500, 500);
    assert_ms(split.parts[PART_WAITING].change, 1500, 0);
    assert_true(change_is_noise(find(&split.parts[PART_PROGRAM].sites, "worker")));
    assert_int_equal(split.parts[PART_WAITING].sites.rows.count, 0);
    split_free(&split);
}

TEST(sleep_is_placed_and_a_busy_machine_is_not_blamed_on_it)
{
    struct split split = make_split(
        (struct side_data){700, 100, 0,
                           .costs =
                               COSTS({"main", 100, 0}, {"main/load/libc.so.6@read", 0, 300},
                                     {"main/load/libc.so.6@read/[waiting for a CPU]", 0, 300})},
        (struct side_data){150, 100, 0,
                           .costs = COSTS({"main", 100, 0}, {"main/load/libc.so.6@read", 0, 50})});
    assert_ms(split.parts[PART_WAITING].change, 600, 50);
    assert_ms(find(&split.parts[PART_WAITING].sites, "load"), 300, 50);
    assert_float_equal(split.queued_share, 3.0 / 7, 0.01);
    split_free(&split);
}

TEST(locks_are_told_from_other_waits_and_the_allocators_from_the_programs)
{
    struct split split = make_split(
        (struct side_data){
            1000, 300, 100,
            .costs = COSTS(
                {"work", 300, 0},
                {"work/libc.so.6@free/libc.so.6@__lll_lock_wake_private/[kernel]", 100, 0},
                {"work/libc.so.6@malloc/libc.so.6@__lll_lock_wait_private", 0, 300},
                {"log/libc.so.6@pthread_mutex_lock", 0, 200}, {"log/libc.so.6@write", 0, 100})},
        (struct side_data){301, 300, 0, .costs = COSTS({"work", 300, 0})});
    assert_ms(split.locks, 600, 0);
    assert_ms(split.allocator_locks, 400, 0);
    assert_string_equal(split.lock_sites.rows.items[0].place.name, "work");
    split_free(&split);
}

TEST(timers_place_the_kernel_time_that_perf_events_may_not)
{
    struct split split = make_split(
        (struct side_data){501, 100, 400, COSTS({"main", 100, 0}, {"[kernel]", 400, 0}),
                           COSTS({"main/fill/[kernel]", 75, 0},
                                 {"main/drop/libc.so.6@free/libc.so.6@munmap/[kernel]", 25, 0})},
        (struct side_data){101, 100, 0, COSTS({"main", 100, 0}), COSTS({"main", 25, 0})});
    assert_true(split.places_kernel_by_timers);
    assert_ms(find(&split.parts[PART_KERNEL].sites, "fill"), 300, 0);
    assert_ms(split.mapping, 100, 0);
    split_free(&split);
}

TEST(without_profiles_the_counts_still_split_it)
{
    struct split split = make_split((struct side_data){1000, 300, 500, NULL, NULL},
                                    (struct side_data){400, 300, 50, NULL, NULL});
    assert_false(split.has_profiles);
    assert_ms(split.parts[PART_KERNEL].change, 500, 50);
    assert_ms(split.parts[PART_PROGRAM].change, 300, 300);
    assert_ms(split.parts[PART_WAITING].change, 200, 50);
    split_free(&split);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_time_goes_to_its_cause_and_unchanged_code_is_noise),
        cmocka_unit_test(a_stripped_libc_still_has_an_allocator),
        cmocka_unit_test(the_same_work_on_more_cpus_saves_waiting),
        cmocka_unit_test(sleep_is_placed_and_a_busy_machine_is_not_blamed_on_it),
        cmocka_unit_test(locks_are_told_from_other_waits_and_the_allocators_from_the_programs),
        cmocka_unit_test(timers_place_the_kernel_time_that_perf_events_may_not),
        cmocka_unit_test(without_profiles_the_counts_still_split_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
