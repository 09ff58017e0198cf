/* Simulated recordings go straight into a ledger, and their timelines must match a plain log. */
#include "record/rig.h"

#include "base/memory.h"
#include "profile/packed_changes.h"

#include <math.h>
#include <sys/mman.h>
#include <sys/param.h>

#define DAY_NS (86400 * (uint64_t)1000000000)

enum { IMAGES = 3, SLOTS = 64 };

struct event {
    uint64_t time, allocs; /* the latter counts all so far */
    uint32_t stack;
    int64_t bytes; /* negative for a free */
    uint64_t cpu_us;
};

struct simulation {
    struct rig rig;
    uint64_t seed, allocs, image_id;
    uint32_t stack_count;
    struct image *images[IMAGES];
    struct event slots[IMAGES][SLOTS]; /* the blocks that are live */
    VEC(struct event) log;
};

static void begin_image(struct simulation *run, unsigned index)
{
    struct image *image = run->images[index] =
        lineage_add(&run->rig.ledger.lineage, (struct wire_identity){.image_id = ++run->image_id});
    image->name = xstrdup("worker"), image->allocator = xstrdup("glibc");
    tally_begin_thread(&image->tally, 1, "");
    lineage_begin(&run->rig.ledger.lineage, image, "", run->rig.ledger.now);
}

static void log_free(struct simulation *run, struct event *block)
{
    if (block->bytes)
        VEC_PUSH(run->log,
                 (struct event){run->rig.ledger.now, run->allocs, block->stack, -block->bytes, 0});
    block->bytes = 0;
}

static void replace_image(struct simulation *run, unsigned index)
{
    struct ledger *ledger = &run->rig.ledger;
    for (unsigned slot = 0; slot < SLOTS; slot++)
        log_free(run, &run->slots[index][slot]);
    tally_end(&run->images[index]->tally, ledger->tree, &ledger->timeline, ledger->now);
    lineage_end(&ledger->lineage, run->images[index], (struct residency){0}, ledger->now);
    process_table_settle(&ledger->processes, false);
    ledger_count_traffic(ledger, 0);
    begin_image(run, index);
}

static void allocate_or_free(struct simulation *run, unsigned index)
{
    struct ledger *ledger = &run->rig.ledger;
    struct image *image = run->images[index];
    uint64_t slot = random_below(&run->seed, SLOTS), address = 16 * (slot + 1);
    struct event *block = &run->slots[index][slot];
    if (block->bytes) {
        log_free(run, block);
        ledger_release(ledger, image, address);
        return;
    }
    uint64_t size = 1 + random_below(&run->seed, random_below(&run->seed, 2000) ? 5000 : 900000);
    *block = (struct event){ledger->now, ++run->allocs,
                            1 + (uint32_t)random_below(&run->seed, run->stack_count), (int64_t)size,
                            1000};
    VEC_PUSH(run->log, *block);
    tally_time_costs(&image->tally, 0, block->stack, ledger->now)[COST_CPU_NS] +=
        block->cpu_us * 1000;
    ledger_allocate(ledger, image, tally_site(&image->tally, 0, block->stack, SPACE_HEAP), address,
                    size);
}

static void take_profile(struct simulation *run, struct profile *profile)
{
    struct snapshot snapshot;
    snapshot_take(&snapshot, &(struct snapshot_sources){.ledger = &run->rig.ledger,
                                                        .monitor = run->rig.monitor});
    *profile = snapshot.profile;
    profile_unpack_changes(profile, PROFILE_WHOLE);
    VEC_PUSH(profile->functions, (struct profile_function){0});
    VEC_PUSH(profile->frames, (struct profile_frame){0});
    for (uint32_t i = 0; i < run->stack_count; i++)
        VEC_PUSH(profile->locations, (struct profile_location){PROFILE_NONE, i, .frame_count = 1});
}

struct plan {
    uint64_t seed, duration_ns;
    uint32_t stacks, events;
    uint32_t events_per_image; /* 0: they last */
};

static struct simulation *simulate(struct plan plan, struct profile *profile)
{
    struct simulation *run = xcalloc(1, sizeof *run);
    struct ledger *ledger = &run->rig.ledger;
    run->seed = plan.seed, run->stack_count = plan.stacks;
    rig_open(&run->rig);
    ledger->settings.cpu = PROFILE_CPU_TIMER;
    for (uint32_t i = 0; i < plan.stacks; i++)
        stack_tree_node(&ledger->stacks.tree, i / 2, i);
    for (unsigned index = 0; index < IMAGES; index++)
        begin_image(run, index);
    for (uint64_t i = 0, gap = plan.duration_ns / plan.events; i < plan.events; i++) {
        ledger_advance(ledger, i * gap + random_below(&run->seed, gap));
        unsigned index = (unsigned)random_below(&run->seed, IMAGES);
        if (plan.events_per_image && !random_below(&run->seed, plan.events_per_image))
            replace_image(run, index);
        else
            allocate_or_free(run, index);
    }
    ledger_advance(ledger, plan.duration_ns);
    take_profile(run, profile);
    return run;
}

static void finish(struct simulation *run, struct profile *profile)
{
    profile_free(profile);
    rig_close(&run->rig);
    VEC_FREE(run->log);
    free(run);
}

/* By point, then by stack: the sum of a metric's changes so far. */
static int64_t *sum_changes(const struct profile *profile, const char *metric)
{
    size_t stacks = profile->stacks.count;
    int64_t *sums = xcalloc(profile->points.count * stacks, sizeof *sums);
    const int64_t *amounts = profile_find_column(profile, metric)->changes;
    for (size_t i = 0; i < profile->changes.count; i++) {
        struct profile_change change = profile->changes.items[i];
        sums[change.point * stacks + profile->rows.items[change.row].stack] += amounts[i];
    }
    for (size_t i = stacks; i < profile->points.count * stacks; i++)
        sums[i] += sums[i - stacks];
    return sums;
}

enum { MAX_STACKS = 8 };

struct truth {
    int64_t live, allocs, cpu_us;
    double spacetime; /* byte-nanoseconds, less live × now */
    double held;      /* byte-nanoseconds that the changes leave out */
    int64_t held_bytes;
};

/* A point that is not on the clock comes right after an event. */
static bool is_before(const struct event *event, const struct profile_point *point)
{
    return event->time < point->time_ns ||
           (event->time == point->time_ns && !(point->flags & POINT_ON_CLOCK));
}

static void compare_with_log(const struct simulation *run, const struct profile *profile)
{
    int64_t *live = sum_changes(profile, METRIC_LIVE),
            *allocs = sum_changes(profile, METRIC_ALLOCS);
    int64_t *cpu = sum_changes(profile, METRIC_CPU),
            *spacetime = sum_changes(profile, METRIC_SPACETIME);
    struct truth truths[MAX_STACKS + 1] = {0};
    int64_t total = 0, peak = 0, flagged_peak = 0;
    uint64_t detail_ns = 0;
    size_t next = 0;
    for (size_t index = 0; index < profile->points.count; index++) {
        const struct profile_point *point = &profile->points.items[index];
        int64_t highest = total;
        for (; next < run->log.count && is_before(&run->log.items[next], point); next++) {
            const struct event *event = &run->log.items[next];
            struct truth *truth = &truths[event->stack];
            truth->live += event->bytes, truth->allocs += event->bytes > 0,
                truth->cpu_us += (int64_t)event->cpu_us;
            truth->spacetime -= (double)event->bytes * (double)event->time;
            total += event->bytes;
            highest = MAX(highest, total);
        }
        assert_int_equal(point->live_bytes, total);
        assert_int_equal(point->heap_bytes, highest);
        assert_int_equal(point->allocs, next ? run->log.items[next - 1].allocs : 0);
        peak = MAX(peak, highest);
        flagged_peak += point->flags & POINT_PEAK ? highest : 0;
        for (size_t stack = 1; point->flags & POINT_HAS_HEAP && stack <= run->stack_count;
             stack++) {
            struct truth *truth = &truths[stack];
            size_t cell = index * profile->stacks.count + stack;
            assert_int_equal(live[cell], truth->live);
            assert_int_equal(allocs[cell], truth->allocs);
            assert_true(!(point->flags & POINT_HAS_SAMPLES) || cpu[cell] == truth->cpu_us);
            truth->held += (double)truth->held_bytes * (double)(point->time_ns - detail_ns);
            truth->held_bytes = truth->live;
            double wanted = (truth->spacetime + (double)truth->live * (double)point->time_ns) / 1e6;
            assert_true(fabs((double)spacetime[cell] + truth->held / 1e6 - wanted) <=
                        (double)profile->rows.count + wanted / 1e9);
        }
        detail_ns = point->flags & POINT_HAS_HEAP ? point->time_ns : detail_ns;
    }
    assert_int_equal(next, run->log.count);
    assert_int_equal(flagged_peak, peak);
    free(live), free(allocs), free(cpu), free(spacetime);
}

static size_t count_points(const struct profile *profile, uint32_t flags)
{
    size_t count = 0;
    VEC_EACH (point, profile->points)
        count += (point->flags & flags) == flags;
    return count;
}

TEST(every_point_matches_the_log_after_the_file)
{
    static const struct plan plans[] = {{1, 3000000, MAX_STACKS, 500, 0},
                                        {2, 900000000, MAX_STACKS, 20000, 300},
                                        {3, 70000000000, MAX_STACKS, 60000, 10}, /* these fold */
                                        {4, DAY_NS, MAX_STACKS, 60000, 30}};
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        struct profile written, read;
        struct error error = {0};
        size_t size;
        struct simulation *run = simulate(plans[i], &written);
        uint8_t *bytes = profile_encode(&written, &size);
        profile_init(&read);
        if (!profile_decode(&read, bytes, size, PROFILE_WHOLE, &error) ||
            !profile_validate(&read, &error))
            fail_msg("%s", error.message);
        compare_with_log(run, &read);
        assert_int_not_equal(read.peak_stack, 0);
        free(bytes);
        profile_free(&read);
        finish(run, &written);
    }
}

/* docs/limits.md states this size. */
TEST(a_day_of_three_thousand_busy_rows_stays_under_five_mebibytes)
{
    struct profile profile;
    struct error error;
    struct simulation *run = simulate((struct plan){5, DAY_NS, 1000, 3000000, 0}, &profile);
    assert_in_range(count_points(&profile, POINT_ON_CLOCK), 400, 801);
    assert_in_range(count_points(&profile, POINT_HAS_HEAP | POINT_HAS_SAMPLES), 100, 201);
    assert_in_range(count_points(&profile, POINT_ON_BYTES), 64, 129);
    char path[64];
    int file = memfd_create("day", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    assert_true(profile_write(&profile, path, &error));
    assert_in_range(lseek(file, 0, SEEK_END), 1, 5 << 20);
    close(file);
    finish(run, &profile);
}

TEST(the_axis_of_bytes_does_not_depend_on_time)
{
    struct profile profiles[2];
    struct simulation *runs[] = {simulate((struct plan){6, 1000000, 4, 5000, 0}, &profiles[0]),
                                 simulate((struct plan){6, DAY_NS, 4, 5000, 0}, &profiles[1])};
    assert_int_equal(count_points(&profiles[0], POINT_ON_BYTES),
                     count_points(&profiles[1], POINT_ON_BYTES));
    const struct profile_point *other = profiles[1].points.items;
    VEC_EACH (point, profiles[0].points) {
        if (!(point->flags & POINT_ON_BYTES))
            continue;
        while (!(other->flags & POINT_ON_BYTES))
            other++;
        assert_int_equal(point->allocated_bytes, other->allocated_bytes);
        assert_int_equal(point->live_bytes, other++->live_bytes);
    }
    finish(runs[0], &profiles[0]);
    finish(runs[1], &profiles[1]);
}

static struct heap_figures reached_at;

static void note_trigger(struct trigger *trigger, struct heap_figures figures)
{
    reached_at = figures;
    trigger->limits.live = UINT64_MAX;
}

TEST(a_trigger_fires_at_the_very_event)
{
    struct profile profile;
    struct simulation *run = simulate((struct plan){7, 1000000, 4, 5000, 0}, &profile);
    struct ledger *ledger = &run->rig.ledger;
    uint64_t limit = ledger->tree[SPACE_HEAP].live + 25;
    struct trigger trigger = {{UINT64_MAX, UINT64_MAX, limit}, note_trigger};
    ledger->trigger = &trigger;
    ledger_pass_bytes(ledger);
    for (uint64_t i = 0; i < 10; i++)
        ledger_allocate(ledger, run->images[0], 0, 0x100000 + 16 * i, 10);
    assert_int_equal(reached_at.live, limit + 5);
    finish(run, &profile);
}

TEST(figures_that_outgrow_a_profile_stop_at_its_limit)
{
    const uint64_t huge = (uint64_t)1 << 55;
    for (int frees = 0; frees < 2; frees++) {
        struct profile profile;
        struct simulation *run = simulate((struct plan){8, 1000000, 4, 100, 0}, &profile);
        struct ledger *ledger = &run->rig.ledger;
        for (uint64_t i = 1; i < 700; i++) {
            ledger_advance(ledger, ledger->now + 100000);
            ledger_allocate(ledger, run->images[0], 0, i << 20, huge);
            if (frees)
                ledger_release(ledger, run->images[0], i << 20);
        }
        profile_free(&profile);
        take_profile(run, &profile);
        struct error error;
        if (!profile_validate(&profile, &error))
            fail_msg("%s", error.message);
        assert_int_equal(profile.points.items[profile.points.count - 1].allocated_bytes, INT64_MAX);
        assert_true(profile.notes.count > 0);
        finish(run, &profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_point_matches_the_log_after_the_file),
        cmocka_unit_test(a_day_of_three_thousand_busy_rows_stays_under_five_mebibytes),
        cmocka_unit_test(the_axis_of_bytes_does_not_depend_on_time),
        cmocka_unit_test(a_trigger_fires_at_the_very_event),
        cmocka_unit_test(figures_that_outgrow_a_profile_stop_at_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
