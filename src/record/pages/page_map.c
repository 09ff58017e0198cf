#include "record/pages/page_map.h"

#include "base/memory.h"

#include <sys/param.h>
#include <unistd.h>

#define PAGEMAP_PRESENT ((uint64_t)1 << 63)
#define PAGEMAP_FILE ((uint64_t)1 << 61) /* or shared memory */

/* The machine's pages may be larger than those of the sets. */
static void read_resident(struct page_region *region, int pagemap)
{
    uint64_t entries[REGION_PAGES] = {0}, page_size = (uint64_t)getpagesize();
    unsigned shift = (unsigned)__builtin_ctzll(page_size / FOOTPRINT_PAGE);
    if (pread(pagemap, entries, sizeof entries >> shift,
              (off_t)(region->start / page_size * sizeof *entries)) <= 0)
        return;
    uint64_t any = 0;
    for (size_t page = 0; page < REGION_PAGES; page++)
        any |= entries[page];
    for (size_t page = 0; any & PAGEMAP_PRESENT && page < REGION_PAGES; page++) {
        uint64_t entry = entries[page >> shift];
        region->resident[page / 64] |= (uint64_t)((entry & PAGEMAP_PRESENT) != 0) << page % 64;
        region->foreign[page / 64] |= (uint64_t)((entry & PAGEMAP_FILE) != 0) << page % 64;
    }
}

static enum heap_layout layout_at(const struct page_map *pages, uint64_t address)
{
    if (!pages->has_glibc_too)
        return pages->layout;
    const struct mapping *mapping = mappings_find(&pages->image->mappings, address);
    return mapping && mapping->kind == MAPPING_ALLOCATOR ? pages->layout : LAYOUT_GLIBC;
}

struct page_region *page_map_find_region(struct page_map *pages, uint64_t address)
{
    struct page_region *region = map_get_pointer(&pages->regions, address / REGION_BYTES);
    if (!region) {
        region = xmalloc(sizeof *region);
        *region = (struct page_region){.start = address & -REGION_BYTES,
                                       .layout = layout_at(pages, address)};
        read_resident(region, pages->pagemap);
        map_put(&pages->regions, address / REGION_BYTES, (uintptr_t)region);
    }
    return pages->latest = region;
}

/* The pages of one word of a region's sets that a range touches. */
static uint64_t mask_of(const struct page_region *region, size_t word, struct address_range range)
{
    uint64_t base = region->start / FOOTPRINT_PAGE + word * 64;
    uint64_t first = MAX(range.start / FOOTPRINT_PAGE, base);
    uint64_t limit = MIN(howmany(range.end, FOOTPRINT_PAGE), base + 64);
    return first < limit ? UINT64_MAX >> (64 - (limit - first)) << (first - base) : 0;
}

static void add_range(const struct page_region *region, uint64_t set[PAGE_WORDS],
                      struct address_range range)
{
    for (size_t word = 0; word < PAGE_WORDS; word++)
        set[word] |= mask_of(region, word, range);
}

static uint64_t bytes_of(uint64_t word)
{
    return (uint64_t)__builtin_popcountll(word) * FOOTPRINT_PAGE;
}

void page_map_keep(struct page_map *pages, struct placement placement, uint32_t stack)
{
    struct address_range taken = placement.taken;
    for (uint64_t at = placement.kept.start; at < placement.kept.end;) {
        struct page_region *region = page_map_region(pages, at);
        unsigned bits = layout_unit_bits(region->layout);
        uint64_t size = (uint64_t)1 << bits;
        at &= -size;
        if (at >= taken.start && at + size <= taken.end) {
            uint64_t end = MIN(taken.end & -size, region->start + REGION_BYTES);
            add_range(region, region->kept, (struct address_range){at, end});
            at = end;
            continue;
        }
        if (!region->units)
            region->units = xcalloc(REGION_BYTES >> bits, sizeof *region->units);
        uint64_t from = MAX(at, taken.start), to = MIN(at + size, taken.end);
        unit_keep(region_unit(region, at), from < to ? to - from : 0, stack);
        at += size;
    }
}

void page_map_cover(struct page_map *pages, const struct footprint *footprint)
{
    MAP_EACH (entry, footprint->numbers) {
        const uint64_t *words = footprint->regions.items[entry->value - 1].pages;
        size_t word = 0;
        while (word + 1 < PAGE_WORDS && !words[word])
            word++;
        uint64_t first = word * 64 + (uint64_t)__builtin_ctzll(words[word] | (uint64_t)1 << 63);
        struct page_region *region =
            page_map_region(pages, entry->key * REGION_BYTES + first * FOOTPRINT_PAGE);
        memcpy(region->covered, words, sizeof region->covered);
    }
}

void page_map_exclude(struct page_map *pages, struct address_range range)
{
    if ((range.end - range.start) / REGION_BYTES > pages->regions.count) {
        EACH_REGION (region, pages)
            add_range(region, region->foreign, range);
        return;
    }
    for (uint64_t number = range.start / REGION_BYTES; number <= range.end / REGION_BYTES;
         number++) {
        struct page_region *region = map_get_pointer(&pages->regions, number);
        if (region)
            add_range(region, region->foreign, range);
    }
}

void page_map_exclude_all(struct page_map *pages, const struct footprint *footprint)
{
    MAP_EACH (entry, footprint->numbers) {
        struct page_region *region = map_get_pointer(&pages->regions, entry->key);
        for (size_t word = 0; region && word < PAGE_WORDS; word++)
            region->foreign[word] |= footprint->regions.items[entry->value - 1].pages[word];
    }
}

static void settle_region(struct page_region *region)
{
    size_t unit_pages = ((size_t)1 << layout_unit_bits(region->layout)) / FOOTPRINT_PAGE;
    for (size_t page = 0; page < REGION_PAGES; page += unit_pages) {
        struct page_unit *unit = &region->units[page / unit_pages];
        uint64_t mask = (((uint64_t)1 << unit_pages) - 1) << page % 64;
        if (!unit->keepers)
            continue;
        bool is_filled = region->kept[page / 64] & mask;
        region->kept[page / 64] |= mask;
        uint64_t resident = bytes_of(region->resident[page / 64] & mask);
        if (!is_filled && !(region->foreign[page / 64] & mask) && resident > unit->taken_bytes)
            unit->free_bytes = (float)(resident - unit->taken_bytes) / (float)unit->keepers;
    }
}

void page_map_settle(struct page_map *pages)
{
    EACH_REGION (region, pages)
        if (region->units)
            settle_region(region);
}

uint64_t page_map_resident(struct page_map *pages, struct address_range range)
{
    uint64_t bytes = 0;
    for (uint64_t at = range.start; at < range.end;) {
        const struct page_region *region = page_map_region(pages, at);
        if (at == region->start && range.end - at >= REGION_BYTES) {
            for (size_t word = 0; word < PAGE_WORDS; word++)
                bytes += bytes_of(region->resident[word]);
            at += REGION_BYTES;
            continue;
        }
        uint64_t end = MIN((at | (FOOTPRINT_PAGE - 1)) + 1, range.end);
        if (page_is_in(region->resident, (at - region->start) / FOOTPRINT_PAGE))
            bytes += end - at;
        at = end;
    }
    return bytes;
}

static uint64_t unkept(const struct page_region *region, size_t word)
{
    return region->resident[word] & ~region->kept[word] & ~region->foreign[word];
}

uint64_t region_returnable(const struct page_region *region, struct address_range range)
{
    uint64_t bytes = 0;
    for (size_t word = 0; word < PAGE_WORDS; word++)
        bytes +=
            bytes_of(unkept(region, word) & region->covered[word] & mask_of(region, word, range));
    return bytes;
}

uint64_t region_never_used(const struct page_region *region)
{
    uint64_t bytes = 0;
    for (size_t word = 0; word < PAGE_WORDS; word++) {
        if (region->resident[word] != UINT64_MAX)
            return 0;
        bytes += bytes_of(unkept(region, word) & ~region->covered[word]);
    }
    return bytes;
}

void page_map_free(struct page_map *pages)
{
    EACH_REGION (region, pages) {
        free(region->units);
        free(region);
    }
    map_free(&pages->regions);
    pages->latest = NULL;
}
