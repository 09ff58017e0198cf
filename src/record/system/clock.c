#include "record/system/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds_of(now);
}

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
    char name[32] = "";
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
    if (!file)
        return WIRE_CLOCK_MONOTONIC;
    bool is_counter =
        fgets(name, sizeof name, file) && strcmp(name, COUNTER_CLOCK_SOURCE "\n") == 0;
    fclose(file);
    return is_counter ? WIRE_CLOCK_COUNTER : WIRE_CLOCK_MONOTONIC;
}

void clock_start(struct clock *clock)
{
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    *clock = (struct clock){choose_kind(), .start_unix_ns = nanoseconds_of(date), .ns_per_tick = 1};
    read_both(clock, &clock->start_ticks, &clock->start_ns);
}

void clock_calibrate(struct clock *clock)
{
    uint64_t ticks, ns;
    read_both(clock, &ticks, &ns);
    if (clock->kind == WIRE_CLOCK_COUNTER && ticks > clock->start_ticks)
        clock->ns_per_tick = (double)(ns - clock->start_ns) / (double)(ticks - clock->start_ticks);
}

uint64_t thread_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return nanoseconds_of(used);
}

int milliseconds_until(uint64_t deadline_ns)
{
    uint64_t now = monotonic_ns(), left = deadline_ns > now ? (deadline_ns - now) / 1000000 + 1 : 0;
    return deadline_ns ? (int)(left < INT32_MAX ? left : INT32_MAX) : -1;
}
