/* Which pages of a heap are resident, which of them live blocks keep, and how full those are. */
#pragma once

#include "record/heap/image.h"
#include "record/pages/size_classes.h"

enum { PAGE_WORDS = FOOTPRINT_REGION_WORDS, REGION_PAGES = 64 * PAGE_WORDS };

#define REGION_BYTES ((uint64_t)REGION_PAGES * FOOTPRINT_PAGE)
#define SEVERAL_STACKS UINT32_MAX

/* The least that an allocator returns, where no one block takes all of it. */
struct page_unit {
    uint32_t taken_bytes;
    uint32_t keepers; /* the blocks that keep it */
    uint32_t stack;   /* theirs, or SEVERAL_STACKS */
    float free_bytes; /* resident, for each of them; set by page_map_settle */
};

/* The sets have a bit for each page. */
struct page_region {
    uint64_t start;
    enum heap_layout layout;
    uint64_t resident[PAGE_WORDS];
    uint64_t covered[PAGE_WORDS]; /* by a block, at any time */
    uint64_t kept[PAGE_WORDS];
    uint64_t foreign[PAGE_WORDS]; /* not the allocator's, or with blocks that are unknown */
    struct page_unit *units;      /* NULL until one is needed */
};

struct page_map {
    const struct image *image;
    int pagemap;
    enum heap_layout layout;
    bool has_glibc_too; /* for the blocks outside that allocator's mappings */
    struct map regions; /* by number → struct page_region * */
    struct page_region *latest;
};

#define EACH_REGION(region, pages)                                                                \
    MAP_EACH (entry_, (pages)->regions)                                                           \
        for (struct page_region *region = (struct page_region *)(uintptr_t)entry_->value; region; \
             region = NULL)

static inline bool page_is_in(const uint64_t set[PAGE_WORDS], size_t page)
{
    return set[page / 64] >> page % 64 & 1;
}

struct page_region *page_map_find_region(struct page_map *pages, uint64_t address);

/* Reads which pages are resident, if the region is new. */
static inline struct page_region *page_map_region(struct page_map *pages, uint64_t address)
{
    return pages->latest && address - pages->latest->start < REGION_BYTES
               ? pages->latest
               : page_map_find_region(pages, address);
}

static inline struct page_unit *region_unit(const struct page_region *region, uint64_t address)
{
    return &region->units[(address - region->start) >> layout_unit_bits(region->layout)];
}

static inline void unit_keep(struct page_unit *unit, uint64_t taken_bytes, uint32_t stack)
{
    unit->taken_bytes += (uint32_t)taken_bytes;
    unit->stack = !unit->keepers++ || unit->stack == stack ? stack : SEVERAL_STACKS;
}

/* The one unit that a small block keeps, as most do. NULL if it is not as simple. */
static inline struct page_unit *region_only_unit(const struct page_region *region,
                                                 struct placement placement)
{
    uint64_t size = (uint64_t)1 << layout_unit_bits(region->layout);
    bool is_simple = region->units && placement.kept.end - placement.kept.start == size &&
                     placement.taken.end - placement.taken.start < size;
    return is_simple ? region_unit(region, placement.kept.start) : NULL;
}

void page_map_keep(struct page_map *pages, struct placement placement, uint32_t stack);

/* Once all blocks are in, these two add the pages without any. The second changes only the regions
 * that the map has. */
void page_map_cover(struct page_map *pages, const struct footprint *footprint);
void page_map_exclude(struct page_map *pages, struct address_range range);
void page_map_exclude_all(struct page_map *pages, const struct footprint *footprint);

void page_map_settle(struct page_map *pages);

uint64_t page_map_resident(struct page_map *pages, struct address_range range);

/* Of the part of a range that lies in a region. */
uint64_t region_returnable(const struct page_region *region, struct address_range range);

/* 0 unless all of it is resident, as in a huge page. */
uint64_t region_never_used(const struct page_region *region);

void page_map_free(struct page_map *pages);
