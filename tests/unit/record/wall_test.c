#include "record/timeline/grid.h"
#include "record/wall/thread_state.h"
#include "record/wall/time_account.h"
#include "record/wall/tracker.h"
#include "unit.h"

#include <sys/wait.h>
#include <unistd.h>

#define MS ((uint64_t)1000000)

static uint64_t sum_of(struct time_shares shares)
{
    return shares.running + shares.runnable + shares.blocked_before + shares.blocked_now +
           shares.unseen;
}

/* A scheduler that counts a turn, on a CPU or in the queue, only at its end. */
TEST(shares_add_up_to_a_life_and_to_its_parts)
{
    for (uint64_t seed = 1; seed <= 50; seed++) {
        uint64_t random = seed, now = 0, next_poll = 0, blocked = 0, given = 0, given_blocked = 0;
        struct time_account account = {0};
        struct thread_times times = {0};
        for (unsigned turn = 0; turn < 3000; turn++) {
            unsigned phase = turn % 3; /* runnable, running, blocked */
            uint64_t length = 1 + random_below(&random, phase == 2 ? 40 * MS : 3 * MS);
            times.turns += phase == 1;
            for (now += length; next_poll < now;
                 next_poll += 5 * MS + random_below(&random, 10 * MS)) {
                struct time_shares shares =
                    time_account_poll(&account, next_poll, times, phase == 2);
                given += sum_of(shares);
                given_blocked += shares.blocked_before + shares.blocked_now;
            }
            *(phase == 0   ? &times.runnable_ns
              : phase == 1 ? &times.running_ns
                           : &blocked) += length;
        }
        struct time_shares last = time_account_poll(&account, now, times, true);
        given += sum_of(last) + sum_of(time_account_close(&account, now));
        assert_int_equal(given, now);
        assert_in_range(given_blocked, blocked * 97 / 100, blocked * 103 / 100);
    }
}

TEST(time_lost_in_a_long_computation_is_not_charged_to_the_next_sleep)
{
    struct time_account account = {0};
    struct thread_times times = {.turns = 1};
    uint64_t now = 0;
    while (now < 2000 * MS) {
        times.running_ns += 9 * MS;
        time_account_poll(&account, now += 10 * MS, times, false);
    }
    struct time_shares shares = time_account_poll(&account, now + 10 * MS, times, true);
    assert_int_equal(shares.blocked_now, 40 * MS);
    assert_int_equal(shares.unseen, 170 * MS);
}

static uint32_t stack_at(uint64_t time_ns)
{
    return 1 + (uint32_t)(time_ns / (1000 * MS) % 7);
}

TEST(a_track_of_a_whole_day_is_bounded_and_right_at_each_point)
{
    const uint64_t day = 86400000 * MS, interval = 100 * MS;
    struct track track = {0};
    for (uint64_t time = 0; time <= day; time += interval) {
        track_add(&track, (struct track_stop){time, 1, stack_at(time), ACTIVITY_BLOCKED});
        assert_true(track.stops.count <= GRID_MAX_POINTS + 1);
    }
    uint64_t step = grid_step_ns(day), busy = 0;
    for (size_t point = 0; point * step <= day; point++)
        assert_int_equal(track.stops.items[point].stack,
                         stack_at(point * step / interval * interval));
    VEC_EACH (stop, track.stops)
        busy += stop->busy_ns;
    assert_int_equal(busy, day / interval + 1);
    VEC_FREE(track.stops);
}

TEST(sightings_are_changes_and_name_the_busiest_thread)
{
    enum { UNKNOWN = 9 };
    const struct track_stop stops[2][4] = {
        {{0, 0, 0, ACTIVITY_RUNNING},
         {15 * MS, MS, 1, ACTIVITY_BLOCKED},
         {25 * MS, 0, 1, ACTIVITY_BLOCKED},
         {55 * MS, 0, 0, ACTIVITY_GONE}},
        {{12 * MS, 0, 0, ACTIVITY_RUNNING},
         {18 * MS, 5 * MS, 2, ACTIVITY_RUNNING},
         {28 * MS, 5 * MS, 2, ACTIVITY_RUNNING},
         {45 * MS, 0, 0, ACTIVITY_GONE}},
    };
    struct profile profile;
    profile_init(&profile);
    struct track tracks[2] = {0};
    track_list placed = {0};
    for (uint32_t thread = 0; thread < 2; thread++) {
        for (size_t i = 0; i < 4; i++)
            track_add(&tracks[thread], stops[thread][i]);
        VEC_PUSH(placed, (struct placed_track){&tracks[thread], thread});
        VEC_PUSH(profile.threads, (struct profile_thread){0});
    }
    for (uint64_t point = 1; point <= 6; point++)
        VEC_PUSH(profile.points, (struct profile_point){.time_ns = point * 10 * MS});
    sightings_add(&placed, (uint32_t[]){0, 11, 12}, UNKNOWN, &profile);

    const struct profile_sighting expected[] = {
        {0, 0, UNKNOWN, ACTIVITY_RUNNING}, {1, 0, 11, ACTIVITY_BLOCKED},
        {1, 1, 12, ACTIVITY_RUNNING},      {4, 1, 0, ACTIVITY_GONE},
        {5, 0, 0, ACTIVITY_GONE},
    };
    assert_int_equal(profile.sightings.count, 5);
    assert_memory_equal(profile.sightings.items, expected, sizeof expected);
    const uint32_t busiest[] = {0, 1, 1, 1, 0, PROFILE_NONE};
    for (size_t point = 0; point < 6; point++)
        assert_int_equal(profile.points.items[point].busiest_thread, busiest[point]);
    VEC_FREE(tracks[0].stops);
    VEC_FREE(tracks[1].stops);
    VEC_FREE(placed);
    profile_free(&profile);
}

TEST(a_process_without_a_layout_is_known_to_be_exiting)
{
    struct thread_status status;
    assert_true(thread_read_status((struct thread_id){getpid(), getpid()}, &status));
    assert_false(status.is_exiting);
    pid_t child = fork();
    if (!child)
        _exit(0);
    do
        assert_true(thread_read_status((struct thread_id){child, child}, &status));
    while (status.layout);
    assert_true(status.is_exiting);
    waitpid(child, NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_add_up_to_a_life_and_to_its_parts),
        cmocka_unit_test(time_lost_in_a_long_computation_is_not_charged_to_the_next_sleep),
        cmocka_unit_test(a_track_of_a_whole_day_is_bounded_and_right_at_each_point),
        cmocka_unit_test(sightings_are_changes_and_name_the_busiest_thread),
        cmocka_unit_test(a_process_without_a_layout_is_known_to_be_exiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
