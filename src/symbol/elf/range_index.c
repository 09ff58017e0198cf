#include "symbol/elf/range_index.h"

#include "base/memory.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (start >= end)
        return;
    struct range *ranges = index->ranges.items;
    size_t count = index->ranges.count;
    if (count && ranges[count - 1].value == value && ranges[count - 1].end == start)
        ranges[count - 1].end = end;
    else
        VEC_PUSH(index->ranges, (struct range){.start = start, .end = end, .value = value});
}

/* A radix sort over the bytes in which the starts differ: stable, and faster than qsort. */
static void sort_by_start(struct range_index *index)
{
    size_t count = index->ranges.count;
    struct range *from = index->ranges.items, *to = xreallocarray(NULL, count, sizeof *to);
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= from[i].start ^ from[0].start;

    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += 8) {
        uint32_t places[257] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift & 0xff) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[from[i].start >> shift & 0xff]++] = from[i];
        struct range *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    index->ranges.items = from;
    index->ranges.capacity = count;
}

void range_index_sort(struct range_index *index)
{
    if (index->ranges.count > 1)
        sort_by_start(index);
    struct range *ranges = index->ranges.items;
    for (uint32_t i = 0; i < index->ranges.count; i++) {
        uint32_t outer = i;
        while (outer && ranges[outer - 1].end <= ranges[i].end)
            outer = ranges[outer - 1].outer;
        ranges[i].outer = outer;
    }
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    const struct range *ranges = index->ranges.items;
    size_t low = 0, high = index->ranges.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low && ranges[low - 1].end <= address)
        low = ranges[low - 1].outer;
    return low ? &ranges[low - 1] : NULL;
}

void range_index_free(struct range_index *index)
{
    VEC_FREE(index->ranges);
}
