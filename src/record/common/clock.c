#include "record/common/clock.h"

#include "os/procfs.h"

#include <stdbool.h>
#include <string.h>

#define CLOCK_SOURCE_PATH "/sys/devices/system/clocksource/clocksource0/current_clocksource"

uint64_t clock_now(const struct clock *clock)
{
    uint64_t ticks = clock->kind == WIRE_CLOCK_COUNTER ? counter_ordered() : monotonic_ns();
    counter_barrier();
    return ticks;
}

/* Both clocks at one instant: the closest of a few tries, in case one was interrupted. */
static void read_both(const struct clock *clock, uint64_t *ticks, uint64_t *ns)
{
    uint64_t closest = UINT64_MAX;
    *ticks = *ns = 0;
    for (int i = 0; i < 3; i++) {
        uint64_t before = clock_now(clock), now = monotonic_ns(), gap = clock_now(clock) - before;
        if (gap < closest) {
            closest = gap;
            *ticks = before + gap / 2;
            *ns = now;
        }
    }
}

static enum wire_clock choose_kind(void)
{
    char name[32];
    bool is_counter = read_short_file(CLOCK_SOURCE_PATH, name, sizeof name) &&
                      strcmp(name, COUNTER_CLOCK_SOURCE "\n") == 0;
    return is_counter ? WIRE_CLOCK_COUNTER : WIRE_CLOCK_MONOTONIC;
}

void clock_start(struct clock *clock)
{
    *clock = (struct clock){choose_kind(), .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
                            .ns_per_tick = 1};
    read_both(clock, &clock->start_ticks, &clock->start_ns);
}

void clock_calibrate(struct clock *clock)
{
    uint64_t ticks, ns;
    read_both(clock, &ticks, &ns);
    if (clock->kind == WIRE_CLOCK_COUNTER && ticks > clock->start_ticks)
        clock->ns_per_tick = (double)(ns - clock->start_ns) / (double)(ticks - clock->start_ticks);
}
