/* Measures how many pages an image's live blocks lie on, after its heap has fallen far below its
 * peak. Only the other pages can go back to the kernel. For the draining thread. */
#pragma once

#include "record/heap/image.h"

/* A zeroed one has measured nothing. */
struct occupancy_watch {
    struct profile_occupancy longest; /* from the longest time for which the heap stayed level */
    uint64_t longest_ns;
    uint64_t level_bytes, level_since_ns;
    uint64_t next_ns;
};

/* Call it now and then. */
void occupancy_update(struct occupancy_watch *watch, const struct image *image);
