/* Reads the few numbers that tell what a pointer means: lengths, tags and vtables. */
#include "scan/holders/parts.h"

#include "base/memory.h"

#include <sys/param.h>

enum { PAGE_BYTES = 4096, CACHED_PAGES = 1024 };

struct page_cache {
    uint64_t numbers[CACHED_PAGES]; /* 0: empty, as nothing is mapped there */
    bool is_readable[CACHED_PAGES];
    uint8_t pages[CACHED_PAGES][PAGE_BYTES];
};

struct page_cache *page_cache_new(void)
{
    return xcalloc(1, sizeof(struct page_cache));
}

bool search_read(void *context, uint64_t address, void *bytes, size_t size)
{
    struct holder_search *search = context;
    struct page_cache *cache = search->pages;
    const struct scan_memory *memory = &search->graph->memory;
    bool is_whole = true;
    for (uint8_t *out = bytes; size;) {
        uint64_t number = address / PAGE_BYTES, offset = address % PAGE_BYTES;
        size_t line = number % CACHED_PAGES, count = MIN(size, PAGE_BYTES - offset);
        if (cache->numbers[line] != number) {
            cache->numbers[line] = number;
            cache->is_readable[line] =
                memory->read(memory->context, address - offset, cache->pages[line], PAGE_BYTES);
        }
        memcpy(out, cache->pages[line] + offset, count);
        is_whole &= cache->is_readable[line];
        out += count;
        address += count;
        size -= count;
    }
    return is_whole;
}

bool object_read(struct holder_search *search, struct object object, uint64_t offset, size_t size,
                 uint64_t *value)
{
    *value = 0;
    for (const struct piece *piece = object.pieces; piece < object.pieces + object.piece_count;
         piece++) {
        uint64_t inner = offset - piece->offset;
        if (inner >= piece->size || size > piece->size - inner)
            continue;
        if (piece->is_in_memory)
            return search_read(search, piece->value + inner, value, size);
        memcpy(value, (const uint8_t *)&piece->value + inner, size);
        return true;
    }
    return false;
}
