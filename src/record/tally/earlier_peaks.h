/* With --every, all peaks start afresh at the end of each interval. So an interval's peaks are as
 * exact as a run's, and cost an event nothing more. The highest of the earlier intervals are kept
 * aside, and put back for as long as a snapshot of the whole run takes. */
#pragma once

#include "record/tally/tally.h"

typedef VEC(struct tally *) tally_list;

/* Each takes all tallies that have memory, the tree's levels, and its earlier ones. */
void earlier_peaks_restart(tally_list tallies, struct level tree[SPACES],
                           struct level earlier[SPACES], uint64_t time);

/* Gives the levels and sites the peaks of the whole run. The second takes what the first returned,
 * and nothing may change between them. */
uint32_t earlier_peaks_show(tally_list tallies, struct level tree[SPACES],
                            struct level earlier[SPACES]);
void earlier_peaks_hide(tally_list tallies, struct level tree[SPACES], struct level earlier[SPACES],
                        uint32_t shown);

/* With the peak of the whole run. */
struct level tally_run_level(const struct tally *tally, enum space space);

/* For tally.c. `sites` gives the index that each site has gone to. */
void earlier_peaks_fold(struct tally *group, const struct tally *member, const uint32_t *sites);
void earlier_peaks_move(struct tally *tally, const uint32_t *sites);
void earlier_peaks_free(struct earlier_peaks *earlier);
