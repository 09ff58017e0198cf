#include "record/resident/occupancy.h"

#include "os/time.h"
#include "record/tally/earlier_peaks.h"

enum { MIN_PEAK_BYTES = 16 << 20, REST_FACTOR = 200 };

void occupancy_update(struct occupancy_watch *watch, const struct image *image)
{
    struct level heap = tally_run_level(&image->tally, SPACE_HEAP);
    if (heap.peak < MIN_PEAK_BYTES)
        return;
    uint64_t now = monotonic_ns(), slack = heap.peak / 32;
    if (heap.live > watch->level_bytes + slack || heap.live + slack < watch->level_bytes ||
        !watch->level_since_ns) {
        watch->level_bytes = heap.live;
        watch->level_since_ns = now;
    }
    if (heap.live > heap.peak / 4 || now - watch->level_since_ns <= watch->longest_ns ||
        now < watch->next_ns)
        return;
    watch->longest_ns = now - watch->level_since_ns;
    watch->longest = (struct profile_occupancy){heap.live, blocks_occupied_bytes(&image->blocks)};
    watch->next_ns = now + (monotonic_ns() - now) * REST_FACTOR + watch->longest_ns / 4;
}
