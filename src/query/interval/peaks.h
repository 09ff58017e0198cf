/* The peaks of an interval. The recorder knows who held what at the highest instant of the whole
 * run, and at the timeline's points. So a peak that sets a record is exact, and any other is the
 * highest of the points within the interval, of which its end is one. */
#pragma once

#include "profile/profile.h"

/* Replaces the peaks of `draft`, a copy of `later`, and their times. Returns the most that the heap
 * can have held, or 0 if that is the peak itself. */
uint64_t peaks_choose(struct profile *draft, const struct profile *earlier,
                      const struct profile *later);
