/* Turns the threads' tracks into a profile's sightings. */
#pragma once

#include "record/wall/track.h"

/* Several may be of one thread, one after another. */
struct placed_track {
    const struct track *track;
    uint32_t thread; /* in the profile */
};

typedef VEC(struct placed_track) track_list;

/* Also gives each point its busiest thread. `stacks` has each stack's index in the profile, and
 * `unknown_stack` stands in for that of a running thread. */
void sightings_add(const track_list *tracks, const uint32_t *stacks, uint32_t unknown_stack,
                   struct profile *profile);
