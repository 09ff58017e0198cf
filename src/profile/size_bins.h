/* The bins of HISTOGRAM_SIZES: up to 8 bytes, up to 16, and so on. */
#pragma once

#include "profile/profile.h"

enum { SIZE_BINS = 32 };

static inline unsigned size_bin(uint64_t size)
{
    unsigned bin = 61 - (unsigned)__builtin_clzll((size - (size > 0)) | 7);
    return bin < SIZE_BINS ? bin : SIZE_BINS - 1;
}

/* Gives it its name and its limits. */
static inline void size_histogram_label(struct profile_histogram *sizes, struct profile *profile)
{
    sizes->name = string_table_add(&profile->strings, HISTOGRAM_SIZES);
    for (unsigned bin = 0; bin < SIZE_BINS - 1; bin++)
        VEC_PUSH(sizes->limits, (uint64_t)8 << bin);
}
