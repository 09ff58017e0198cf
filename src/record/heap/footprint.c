#include "record/heap/footprint.h"

#include <sys/param.h>

enum {
    WORD_PAGES = 64,
    REGION_PAGES = WORD_PAGES * FOOTPRINT_REGION_WORDS,
    MAX_REGIONS = 1 << 18,
    MAX_RANGE_PAGES = 1 << 24,
};

void footprint_add(struct footprint *footprint, uint64_t start, uint64_t end)
{
    uint64_t page = start / FOOTPRINT_PAGE;
    uint64_t limit = MIN((end + FOOTPRINT_PAGE - 1) / FOOTPRINT_PAGE, page + MAX_RANGE_PAGES);
    while (page < limit && !footprint->is_full) {
        uint32_t number = map_number(&footprint->numbers, page / REGION_PAGES);
        if (number > footprint->regions.count) {
            VEC_PUSH(footprint->regions, (struct footprint_region){0});
            footprint->is_full = number == MAX_REGIONS;
        }
        uint64_t *words = footprint->regions.items[number - 1].pages;
        do {
            uint64_t first = page % WORD_PAGES, count = MIN(WORD_PAGES - first, limit - page);
            uint64_t *word = &words[page % REGION_PAGES / WORD_PAGES];
            uint64_t added = UINT64_MAX >> (WORD_PAGES - count) << first & ~*word;
            if (added)
                footprint->bytes += (uint64_t)__builtin_popcountll(added) * FOOTPRINT_PAGE;
            *word |= added;
            page += count;
        } while (page < limit && page % REGION_PAGES);
    }
}

/* The first page from `page` on that is covered, or that is not; `limit` at the latest. */
static uint64_t find_page(const struct footprint *footprint, uint64_t page, uint64_t limit,
                          bool is_covered)
{
    while (page < limit) {
        uint64_t number = map_get(&footprint->numbers, page / REGION_PAGES);
        if (!number && is_covered) {
            page += REGION_PAGES - page % REGION_PAGES;
            continue;
        }
        uint64_t word =
            number ? footprint->regions.items[number - 1].pages[page % REGION_PAGES / WORD_PAGES]
                   : 0;
        uint64_t wanted = (is_covered ? word : ~word) >> page % WORD_PAGES;
        if (wanted)
            return MIN(page + (uint64_t)__builtin_ctzll(wanted), limit);
        page += WORD_PAGES - page % WORD_PAGES;
    }
    return limit;
}

struct address_range footprint_next_gap(const struct footprint *footprint, uint64_t start,
                                        uint64_t end)
{
    uint64_t limit = end / FOOTPRINT_PAGE;
    uint64_t first =
        footprint->is_full ? limit : find_page(footprint, start / FOOTPRINT_PAGE, limit, false);
    /* Sparse mappings of many terabytes exist, and are not searched to their end. */
    uint64_t searched = MIN(limit, first + MAX_RANGE_PAGES);
    uint64_t covered = find_page(footprint, first, searched, true);
    return (struct address_range){first * FOOTPRINT_PAGE,
                                  (covered < searched ? covered : limit) * FOOTPRINT_PAGE};
}

uint64_t footprint_overlap(const struct footprint *footprint, uint64_t start, uint64_t end)
{
    uint64_t bytes = end - start;
    for (struct address_range gap = {.end = start};
         gap = footprint_next_gap(footprint, gap.end, end), gap.start < gap.end;)
        bytes -= gap.end - gap.start;
    return bytes;
}

struct footprint footprint_copy(const struct footprint *footprint)
{
    struct footprint copy = {.bytes = footprint->bytes, .is_full = footprint->is_full};
    if (copy.is_full)
        return copy;
    MAP_EACH (entry, footprint->numbers)
        map_put(&copy.numbers, entry->key,
                VEC_PUSH(copy.regions, footprint->regions.items[entry->value - 1]) + 1);
    return copy;
}

void footprint_free(struct footprint *footprint)
{
    map_free(&footprint->numbers);
    VEC_FREE(footprint->regions);
    *footprint = (struct footprint){0};
}
