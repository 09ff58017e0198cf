/* Numbers keys from 0 in the order in which they are first met. */
#pragma once

#include "base/map.h"

/* A key is new if its number is the map's count before the call. */
static inline uint32_t number_key(struct map *numbers, uint64_t key)
{
    return map_number(numbers, key) - 1;
}

static inline uint32_t number_pair(struct map *numbers, uint32_t high, uint32_t low)
{
    return number_key(numbers, map_pair(high, low));
}
