/* Finds which lines of a function in one build are which in another. A profile has no source, but
 * lines keep their order, neighbours move by the same distance, and most keep their cost. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct weighed_line {
    uint32_t number;
    double weight;
    uint32_t partner; /* the result: its number in the other build, or 0 */
};

/* Both lists ascend, from 1 or more. Very long ones are paired by number. */
void align_lines(struct weighed_line *old, size_t old_count, struct weighed_line *new,
                 size_t new_count);
