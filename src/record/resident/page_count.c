#include "record/resident/page_count.h"

#include "base/memory.h"
#include "os/remote_memory.h"
#include "record/pages/page_map.h"
#include "record/resident/breakdown.h"

#include <math.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    KNOWN_CLASSES = 256,
    LEAST_COST_NS = 100000,
    COST_PER_BLOCK_NS = 30,
    COST_PER_PAGE_NS = 4,
    COST_PER_RESIDENT_PAGE_NS = 16, /* more */
    COST_PER_SITE_NS = 5,
    /* A larger mapping is mostly empty, and the kernel's own sums are quicker. */
    MOST_READ_BYTES = 1 << 30,
};

#define MOST_HEAP_BYTES ((uint64_t)1 << 40)

struct site_pages {
    uint64_t resident;
    double pinned, pinned_alone;
};

struct page_counter {
    struct page_map pages;
    pid_t tid;
    struct known_class {
        uint64_t key;
        struct size_class class;
    } classes[KNOWN_CLASSES];
    enum heap_layout variant; /* of the allocator, if a block has shown one */
    struct site_pages *sites;
    struct profile_breakdown breakdown;
};

static inline __attribute__((always_inline)) struct placement
place(struct page_counter *counter, enum heap_layout layout, uint64_t address, uint64_t size)
{
    uint64_t words = (size + 7) / 8, key = (words + 1) << 8 | layout;
    struct known_class *known = &counter->classes[words % KNOWN_CLASSES];
    if (known->key != key)
        *known = (struct known_class){key, size_class_of(layout, size)};
    return place_block(layout, known->class, address);
}

static void keep_block(void *context, uint64_t address, struct block block)
{
    struct page_counter *counter = context;
    const struct page_region *region = page_map_region(&counter->pages, address);
    struct placement placement = place(counter, region->layout, address, block.size);
    uint32_t stack = counter->pages.image->tally.sites.items[block.site].stack;
    enum heap_layout shown = layout_shown_by(region->layout, address, block.size);
    if (shown != region->layout)
        counter->variant = shown;
    struct page_unit *unit = region_only_unit(region, placement);
    if (unit)
        unit_keep(unit, placement.taken.end - placement.taken.start, stack);
    else
        page_map_keep(&counter->pages, placement, stack);
}

static void charge_unit(struct site_pages *site, const struct page_unit *unit)
{
    if (unit->free_bytes) {
        site->pinned += unit->free_bytes;
        site->pinned_alone += unit->stack == SEVERAL_STACKS ? 0 : unit->free_bytes;
    }
}

static void charge_units(struct page_map *pages, struct site_pages *site,
                         struct placement placement)
{
    for (uint64_t at = placement.kept.start; at < placement.kept.end;) {
        const struct page_region *region = page_map_region(pages, at);
        uint64_t size = (uint64_t)1 << layout_unit_bits(region->layout);
        at &= -size;
        if (at >= placement.taken.start && at + size <= placement.taken.end) {
            at = placement.taken.end & -size;
            continue;
        }
        if (region->units)
            charge_unit(site, region_unit(region, at));
        at += size;
    }
}

static void charge_block(void *context, uint64_t address, struct block block)
{
    struct page_counter *counter = context;
    struct site_pages *site = &counter->sites[block.site];
    const struct page_region *region = page_map_region(&counter->pages, address);
    struct placement placement = place(counter, region->layout, address, block.size);
    if (address % FOOTPRINT_PAGE + block.size > FOOTPRINT_PAGE)
        site->resident += page_map_resident(&counter->pages,
                                            (struct address_range){address, address + block.size});
    else if (page_is_in(region->resident, (address - region->start) / FOOTPRINT_PAGE))
        site->resident += block.size;
    const struct page_unit *unit = region_only_unit(region, placement);
    if (unit)
        charge_unit(site, unit);
    else
        charge_units(&counter->pages, site, placement);
}

static void map_blocks(struct page_counter *counter, const struct heap_facts *facts)
{
    struct page_map *pages = &counter->pages;
    const struct image *image = pages->image;
    blocks_visit(&image->blocks, keep_block, counter);
    if (counter->variant != LAYOUT_UNKNOWN) {
        page_map_free(pages);
        pages->layout = counter->variant;
        blocks_visit(&image->blocks, keep_block, counter);
    }
    VEC_EACH (moving, image->moving)
        keep_block(counter, moving->address, moving->block);
    page_map_cover(pages, &image->blocks.coverage.footprint);
    page_map_exclude_all(pages, &image->inherited_pages);
    VEC_EACH (claim, facts->claims)
        if (claim->owner != OWNER_ALLOCATOR && claim->owner != OWNER_LARGE_BLOCK)
            page_map_exclude(pages, (struct address_range){claim->start, claim->end});
    VEC_EACH (module, image->modules)
        page_map_exclude(pages, (struct address_range){module->start, module->end});
    page_map_settle(pages);
}

static uint64_t resident_by_areas(const area_list *areas, int pagemap, struct address_range range)
{
    uint64_t bytes = 0;
    VEC_EACH (area, *areas) {
        uint64_t start = MAX(area->start, range.start), end = MIN(area->end, range.end);
        if (!area->rss || start >= end)
            continue;
        if (end - start < (area->end - area->start) / 2)
            bytes += procfs_resident(pagemap, start, end);
        else
            bytes += area->rss - MIN(area->rss, procfs_resident(pagemap, area->start, start) +
                                                    procfs_resident(pagemap, end, area->end));
    }
    return bytes;
}

static void charge_mappings(struct page_counter *counter)
{
    mapping_list mappings = {0};
    area_list areas = {0};
    int pagemap = counter->pages.pagemap;
    mappings_list(&counter->pages.image->mappings, &mappings);
    VEC_EACH (mapping, mappings) {
        if (mapping->kind != MAPPING_ANONYMOUS)
            continue;
        bool is_large = mapping->end - mapping->start > MOST_READ_BYTES;
        if (is_large && !areas.count)
            areas = procfs_areas(counter->tid, true);
        uint64_t bytes =
            is_large ? resident_by_areas(&areas, pagemap,
                                         (struct address_range){mapping->start, mapping->end})
                     : procfs_resident(pagemap, mapping->start, mapping->end);
        counter->sites[mapping->site].resident += bytes;
        counter->breakdown.mappings += bytes;
    }
    areas_free(&areas);
    VEC_FREE(mappings);
}

/* The first words of an arena, from glibc 2.27 on. */
struct arena_state {
    uint32_t lock, flags, has_fast_chunks;
    uint64_t fast_bins[10], top;
};

/* Where the top of the arena will begin once a trim has merged the small free chunks into it. */
static uint64_t find_arena_top(struct page_counter *counter, uint64_t start, struct arena_heap heap)
{
    struct arena_state state;
    if (remote_read(counter->tid, heap.arena, &state, sizeof state) && !state.has_fast_chunks &&
        state.top - start < heap.size)
        return state.top;
    for (uint64_t end = start + heap.size; end > start; end -= FOOTPRINT_PAGE) {
        const struct page_region *region = page_map_region(&counter->pages, end - 1);
        if (page_is_in(region->kept, (end - 1 - region->start) / FOOTPRINT_PAGE))
            return end;
    }
    return start;
}

/* malloc_trim returns the top of the main arena only. */
static uint64_t count_arena_tops(struct page_counter *counter)
{
    VEC(uint64_t) starts = {0};
    EACH_REGION (region, &counter->pages)
        if (region->layout == LAYOUT_GLIBC && region->start % GLIBC_ARENA_BYTES == 0 &&
            page_is_in(region->resident, 0))
            VEC_PUSH(starts, region->start);
    struct arena_heap *heaps = xcalloc(starts.count, sizeof *heaps);
    struct map followed = {0};
    for (size_t i = 0; i < starts.count; i++) {
        struct arena_heap heap;
        if (!remote_read(counter->tid, starts.items[i], &heap, sizeof heap) ||
            !arena_heap_is_sound(heap) || heap.size % FOOTPRINT_PAGE)
            continue;
        heaps[i] = heap;
        if (heap.previous)
            map_put(&followed, heap.previous, true);
    }
    uint64_t bytes = 0;
    for (size_t i = 0; i < starts.count; i++) {
        uint64_t start = starts.items[i];
        if (!heaps[i].size || map_get(&followed, start))
            continue;
        struct address_range top = {find_arena_top(counter, start, heaps[i]),
                                    start + heaps[i].size};
        for (uint64_t at = top.start & -REGION_BYTES; at < top.end; at += REGION_BYTES)
            bytes += region_returnable(page_map_region(&counter->pages, at), top);
    }
    map_free(&followed);
    free(heaps);
    VEC_FREE(starts);
    return bytes;
}

static void count_free_pages(struct page_counter *counter)
{
    struct profile_breakdown *breakdown = &counter->breakdown;
    EACH_REGION (region, &counter->pages) {
        breakdown->returnable += region_returnable(
            region, (struct address_range){region->start, region->start + REGION_BYTES});
        breakdown->huge_slack += region_never_used(region);
    }
    breakdown->arena_tops = count_arena_tops(counter);
    breakdown->is_split = true;
}

static page_shares list_shares(struct page_counter *counter)
{
    const struct tally *tally = &counter->pages.image->tally;
    struct profile_breakdown *breakdown = &counter->breakdown;
    page_shares shares = {0};
    for (uint32_t i = 0; i < tally->sites.count; i++) {
        struct site_pages site = counter->sites[i];
        struct page_share share = {.site = i, .resident = site.resident};
        if (breakdown->is_split && site.pinned) {
            share.pinned = (uint64_t)llrint(site.pinned);
            share.pinned_alone = (uint64_t)llrint(site.pinned_alone);
        }
        if (!share.resident && !share.pinned)
            continue;
        VEC_PUSH(shares, share);
        breakdown->heap += tally->sites.items[i].space == SPACE_HEAP ? share.resident : 0;
        breakdown->pinned += share.pinned;
    }
    return shares;
}

/* Until a survey tells better. The process may have changed while it was counted. */
static void complete_breakdown(struct profile_breakdown *breakdown, struct memory_status status)
{
    breakdown->heap = MIN(breakdown->heap, breakdown->heap_asked);
    breakdown->allocator = breakdown->pinned + breakdown->returnable + breakdown->huge_slack;
    breakdown->files = status.parts.files;
    breakdown->swap = status.swap;
    breakdown->rss =
        MAX(status.rss, breakdown_malloc_bytes(breakdown) + breakdown->mappings + breakdown->files);
}

/* Sizes are the program's word, and their sum may have wrapped around. */
static void add_size(void *sum, uint64_t address, struct block block)
{
    (void)address;
    *(uint64_t *)sum += MIN(block.size, MOST_HEAP_BYTES);
}

static bool is_past_limits(const struct image *image)
{
    uint64_t bytes = 0;
    blocks_visit_large(&image->blocks, add_size, &bytes);
    VEC_EACH (moving, image->moving)
        add_size(&bytes, moving->address, moving->block);
    return bytes >= MOST_HEAP_BYTES || image->blocks.coverage.footprint.is_full;
}

struct page_count page_count_take(const struct image *image, const struct heap_facts *facts,
                                  bool knows_all_blocks)
{
    pid_t tid = procfs_living_thread((pid_t)image->identity.outer_pid);
    int pagemap = is_past_limits(image) ? -1 : procfs_open(tid, "pagemap");
    if (pagemap < 0)
        return (struct page_count){0};
    struct page_counter *counter = xcalloc(1, sizeof *counter);
    counter->pages =
        (struct page_map){image, pagemap, layout_named(image->allocator ? image->allocator : ""),
                          .has_glibc_too = facts->has_several_allocators && facts->uses_glibc};
    counter->tid = tid;
    counter->sites = xcalloc(image->tally.sites.count, sizeof *counter->sites);
    counter->breakdown =
        (struct profile_breakdown){.time_ns = facts->time_ns, .heap_asked = facts->live_bytes};
    map_blocks(counter, facts);
    charge_mappings(counter);
    blocks_visit(&image->blocks, charge_block, counter);
    VEC_EACH (moving, image->moving)
        charge_block(counter, moving->address, moving->block);
    if (knows_all_blocks)
        count_free_pages(counter);

    /* The pages of a process that has gone or called exec seem absent, and then this fails. */
    struct page_count count = {0};
    struct memory_status status;
    uint64_t entry;
    if (procfs_memory(tid, &status) && pread(pagemap, &entry, sizeof entry, 0) > 0) {
        count.shares = list_shares(counter);
        complete_breakdown(&counter->breakdown, status);
        count.breakdown = counter->breakdown;
    }
    page_map_free(&counter->pages);
    free(counter->sites);
    free(counter);
    close(pagemap);
    return count;
}

static uint64_t mapped_bytes_to_read(const struct image *image)
{
    uint64_t bytes = image->tally.levels[SPACE_MAPPED].live;
    if (bytes <= MOST_READ_BYTES)
        return bytes;
    mapping_list mappings = {0};
    mappings_list(&image->mappings, &mappings);
    bytes = 0;
    VEC_EACH (mapping, mappings)
        if (mapping->kind == MAPPING_ANONYMOUS && mapping->end - mapping->start <= MOST_READ_BYTES)
            bytes += mapping->end - mapping->start;
    VEC_FREE(mappings);
    return bytes;
}

uint64_t page_count_estimate_ns(const struct image *image)
{
    uint64_t bytes =
                 MAX(image->blocks.coverage.footprint.bytes, image->tally.levels[SPACE_HEAP].live) +
                 mapped_bytes_to_read(image),
             rss = bytes;
    if (bytes > MOST_READ_BYTES / 8 || image->tally.levels[SPACE_MAPPED].live > MOST_READ_BYTES)
        procfs_rss((pid_t)image->identity.outer_pid, &rss, &(uint64_t){0});
    return LEAST_COST_NS + image->blocks.count * COST_PER_BLOCK_NS +
           bytes / FOOTPRINT_PAGE * COST_PER_PAGE_NS +
           rss / FOOTPRINT_PAGE * COST_PER_RESIDENT_PAGE_NS +
           image->tally.sites.count * COST_PER_SITE_NS;
}

void breakdown_split(struct profile_breakdown *breakdown, const struct profile_breakdown *counted)
{
    breakdown->is_split = counted->is_split;
    breakdown->pinned = MIN(counted->pinned, breakdown->allocator);
    breakdown->returnable = MIN(counted->returnable, breakdown->allocator - breakdown->pinned);
    breakdown->huge_slack =
        MIN(counted->huge_slack, breakdown->allocator - breakdown->pinned - breakdown->returnable);
    breakdown->arena_tops = MIN(counted->arena_tops, breakdown->returnable);
}
