/* A set of pages that only grows: the addresses that something has ever covered. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <stdbool.h>

enum { FOOTPRINT_PAGE = 4096, FOOTPRINT_REGION_WORDS = 8 };

struct footprint_region {
    uint64_t pages[FOOTPRINT_REGION_WORDS]; /* a bit each */
};

/* A zeroed one is empty. */
struct footprint {
    struct map numbers; /* of regions, by address */
    VEC(struct footprint_region) regions;
    uint64_t bytes;
    bool is_full; /* it outgrew its cap of 512 GiB, and so covers every address */
};

struct address_range {
    uint64_t start, end;
};

/* Of a range above 64 GiB, only that much is added. */
void footprint_add(struct footprint *footprint, uint64_t start, uint64_t end);

/* The first run of whole pages in a range that are not covered. It is empty if there is none. */
struct address_range footprint_next_gap(const struct footprint *footprint, uint64_t start,
                                        uint64_t end);

/* The bytes of a range of whole pages that are covered. */
uint64_t footprint_overlap(const struct footprint *footprint, uint64_t start, uint64_t end);

struct footprint footprint_copy(const struct footprint *footprint);
void footprint_free(struct footprint *footprint);
