/* Takes an earlier snapshot's values from a later one's, row by row. Stacks keep their numbers
 * through a recording, but rows do not, and what a process has cost moves to another row when it
 * ends and is folded with its namesakes, as does a thread's. So an amount is looked for in the same
 * thread, then among the folded, and then anywhere under the same stack. */
#pragma once

#include "profile/profile.h"

enum { SAME_THREAD, AMONG_FOLDED, SAME_STACK, LIKENESSES };

struct subtraction {
    const struct profile *earlier, *later;
    /* By likeness and row, a number that like rows share; 0 for a row that is like no other. */
    uint32_t *earlier_keys[LIKENESSES], *later_keys[LIKENESSES];
    size_t key_counts[LIKENESSES];
};

struct subtraction subtraction_begin(const struct profile *earlier, const struct profile *later);
void subtraction_free(struct subtraction *subtraction);

/* For totals, which only rise: no row goes below 0. */
void subtract_totals(const struct subtraction *subtraction, int64_t *later, const int64_t *earlier);

/* For amounts that also fall. */
void subtract_levels(const struct subtraction *subtraction, int64_t *later, const int64_t *earlier);

/* By earlier row, the later row that is most like it, or PROFILE_NONE. The caller frees them. */
uint32_t *subtraction_match_rows(const struct subtraction *subtraction);
