#include "base/vec.h"

#include "base/memory.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t doubled = *capacity ? *capacity * 2 : 8;
    *capacity = needed > doubled ? needed : doubled;
    return xreallocarray(items, *capacity, item_size);
}
