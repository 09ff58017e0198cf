/* Address ranges, which may nest, searchable in logarithmic time. A zeroed index is empty. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct range {
    uint64_t start, end; /* the end is outside */
    uint32_t value;
    uint32_t outer; /* 1 + the index of the nearest earlier range that ends later, or 0 */
};

struct range_index {
    VEC(struct range) ranges;
};

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);

/* Must follow the last addition. Ranges with one start stay in the order of their addition. */
void range_index_sort(struct range_index *index);

/* Of the ranges that hold the address, the last in sorted order; NULL if there is none. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);

void range_index_free(struct range_index *index);
