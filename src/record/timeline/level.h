/* How much memory of one kind is held, by a process image or by the whole tree. */
#pragma once

#include <stdint.h>

/* Kinds of memory, each with a peak of its own. */
enum space { SPACE_HEAP, SPACE_MAPPED, SPACE_FILES, SPACE_FIRST_POOL, SPACES = 32 };

struct level {
    uint64_t live, peak;
    uint64_t high;       /* the highest since the timeline's last point, if it follows this level */
    uint64_t peak_time;  /* ticks */
    uint32_t peak_stack; /* that took it there */
    uint32_t peak_tally; /* and the number of that stack's tally */
};

/* `stack` and `tally` are read only at a new peak. */
static inline void level_raise(struct level *level, uint64_t bytes, uint64_t time,
                               const uint32_t *stack, const uint32_t *tally)
{
    uint64_t live = level->live += bytes;
    if (live <= level->high)
        return;
    level->high = live;
    if (live > level->peak)
        *level = (struct level){live, live, live, time, *stack, *tally};
}
