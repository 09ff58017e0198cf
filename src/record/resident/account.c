#include "record/resident/account.h"

#include "base/order.h"
#include "base/text.h"
#include "wire/environment.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGE_BLOCK_BYTES = 128 << 10, /* from where glibc may map a block by itself */
    GLIBC_ARENA_BYTES = 64 << 20,  /* the size and alignment of a thread arena's heaps */
    STACK_DESCRIPTOR_BYTES = 4096, /* above a thread's stack */
};

#define MAX_SCANNED_BYTES ((uint64_t)64 << 30) /* of one area, page by page */

static void claim_ranges(struct heap_facts *facts, const struct map *ranges, uint64_t extra,
                         enum owner owner)
{
    MAP_EACH (range, *ranges)
        VEC_PUSH(facts->claims, (struct claim){range->key, range->value + extra, owner});
}

struct heap_facts heap_facts_gather(const struct image *image, uint64_t time_ns)
{
    static const enum owner owners[] = {[MAPPING_ANONYMOUS] = OWNER_MAPPING,
                                        [MAPPING_RESERVED] = OWNER_MAPPING,
                                        [MAPPING_FILE] = OWNER_FILE,
                                        [MAPPING_ALLOCATOR] = OWNER_ALLOCATOR};
    struct heap_facts facts = {
        .time_ns = time_ns,
        .live_bytes = image->tally.levels[SPACE_HEAP].live,
        .live_blocks = image->blocks.count,
        .is_exiting = image->ending == PROFILE_ENDING_EXIT && !image->identity.forked_from,
        .allocator_bytes = image->allocator_bytes,
        .uses_glibc = image->allocator && strcmp(image->allocator, "glibc") == 0,
    };
    mapping_list mappings = {0};
    mappings_list(&image->mappings, &mappings);
    VEC_EACH (mapping, mappings)
        VEC_PUSH(facts.claims, (struct claim){mapping->start, mapping->end, owners[mapping->kind]});
    VEC_FREE(mappings);
    MAP_EACH (entry, image->blocks.others) {
        const struct block *block = (const struct block *)(uintptr_t)entry->value;
        if (block->size >= LARGE_BLOCK_BYTES)
            VEC_PUSH(facts.claims,
                     (struct claim){entry->key, entry->key + block->size, OWNER_LARGE_BLOCK});
    }
    claim_ranges(&facts, &image->thread_stacks, STACK_DESCRIPTOR_BYTES, OWNER_STACK);
    claim_ranges(&facts, &image->agent_memory, 0, OWNER_CAIRN);
    VEC_EACH (thread, image->threads)
        VEC_PUSH(facts.tids, thread->tid);
    return facts;
}

void heap_facts_free(struct heap_facts *facts)
{
    VEC_FREE(facts->claims);
    VEC_FREE(facts->tids);
}

/* How many bytes of zeroed static data an ELF file has beyond the pages that hold its contents. */
static uint64_t static_data_beyond(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return 0;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    uint64_t bytes = 0, page_mask = (uint64_t)getpagesize() - 1;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        uint64_t contents_end = (segment.p_vaddr + segment.p_filesz + page_mask) & ~page_mask;
        uint64_t end = segment.p_vaddr + segment.p_memsz;
        if (segment.p_type == PT_LOAD)
            bytes = end > contents_end ? end - contents_end : 0;
    }
    elf_end(elf);
    close(file);
    return bytes;
}

static bool is_cairns(const char *name)
{
    return text_starts_with(name, "/memfd:cairn-") || is_agent_file_name(basename(name));
}

/* The kernel shows a module's zeroed data as anonymous memory that follows its file. */
static void claim_static_data(struct heap_facts *facts, const area_list *areas)
{
    for (size_t i = 1; i < areas->count; i++) {
        const struct area *file = &areas->items[i - 1], *data = &areas->items[i];
        if (file->name[0] == '/' && file->is_writable && file->end == data->start && data->rss &&
            data->name[0] != '/' && !text_starts_with(file->name, "/dev/"))
            VEC_PUSH(facts->claims,
                     (struct claim){data->start, data->start + static_data_beyond(file->name),
                                    is_cairns(file->name) ? OWNER_CAIRN : OWNER_FILE});
    }
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return ORDER(a->start, b->start);
}

/* Sorts the claims, widens them to whole pages, and leaves none overlapping. Where they did, the
 * one that starts first wins; but a large block lies within its allocator's mapping. */
static void settle_claims(struct heap_facts *facts)
{
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    size_t kept = 0;
    if (facts->claims.count)
        qsort(facts->claims.items, facts->claims.count, sizeof(struct claim), compare_claims);
    VEC_EACH (item, facts->claims) {
        struct claim claim = {item->start & ~page_mask, (item->end + page_mask) & ~page_mask,
                              item->owner == OWNER_LARGE_BLOCK ? OWNER_ALLOCATOR : item->owner};
        struct claim *last = kept ? &facts->claims.items[kept - 1] : NULL;
        if (last && claim.start < last->end)
            claim.start = last->end;
        if (claim.start >= claim.end)
            continue;
        if (last && last->end == claim.start && last->owner == claim.owner)
            last->end = claim.end;
        else
            facts->claims.items[kept++] = claim;
    }
    facts->claims.count = kept;
}

bool area_is_glibc_arena(const struct area *area)
{
    return area->start % GLIBC_ARENA_BYTES == 0 && area->name[0] != '/';
}

/* Whose an area is where nothing claims it. */
static enum owner owner_by_name(const struct area *area, const struct heap_facts *facts)
{
    if (is_cairns(area->name))
        return OWNER_CAIRN;
    if (strcmp(area->name, "[heap]") == 0)
        return OWNER_ALLOCATOR;
    if (strcmp(area->name, "[stack]") == 0)
        return OWNER_STACK;
    if (area->name[0] == '/' || text_starts_with(area->name, "[v"))
        return OWNER_FILE;
    return facts->uses_glibc && area_is_glibc_arena(area) ? OWNER_ALLOCATOR : OWNER_UNKNOWN;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The kernel merges neighbouring mappings, so an area may have several owners. `first` is the first
 * claim that does not end before it. */
static void divide_area(const struct area *area, size_t first, const struct heap_facts *facts,
                        int pagemap, uint64_t bytes[OWNERS])
{
    uint64_t left = area->rss;
    for (size_t i = first;
         left && i < facts->claims.count && facts->claims.items[i].start < area->end; i++) {
        const struct claim *claim = &facts->claims.items[i];
        uint64_t start = claim->start > area->start ? claim->start : area->start;
        uint64_t end = smaller(claim->end, area->end), share = left;
        if (end - start < area->end - area->start && end - start <= MAX_SCANNED_BYTES)
            share = smaller(left, procfs_resident(pagemap, start, end));
        bytes[claim->owner] += share;
        left -= share;
    }
    bytes[owner_by_name(area, facts)] += left;
}

static uint64_t count_untouched(const struct heap_facts *facts, int pagemap)
{
    uint64_t bytes = 0, page_mask = (uint64_t)getpagesize() - 1;
    VEC_EACH (claim, facts->claims) {
        uint64_t start = (claim->start + page_mask) & ~page_mask, end = claim->end & ~page_mask;
        if (claim->owner == OWNER_LARGE_BLOCK && start < end && end - start <= MAX_SCANNED_BYTES)
            bytes += end - start - procfs_resident(pagemap, start, end);
    }
    return bytes;
}

struct profile_account account_take(pid_t pid, struct heap_facts *facts)
{
    struct profile_account account = {.time_ns = facts->time_ns, .heap_asked = facts->live_bytes};
    int pagemap = procfs_open(pid, "pagemap");
    if (pagemap < 0)
        return account;
    area_list areas = procfs_areas(pid, true);
    uint64_t touched =
        facts->live_bytes - smaller(facts->live_bytes, count_untouched(facts, pagemap));
    claim_static_data(facts, &areas);
    settle_claims(facts);

    uint64_t bytes[OWNERS] = {0};
    size_t next = 0;
    VEC_EACH (area, areas) {
        while (next < facts->claims.count && facts->claims.items[next].end <= area->start)
            next++;
        divide_area(area, next, facts, pagemap, bytes);
        account.rss += area->rss;
    }
    account.heap = smaller(touched, bytes[OWNER_ALLOCATOR]);
    account.allocator = bytes[OWNER_ALLOCATOR] - account.heap;
    account.mappings = bytes[OWNER_MAPPING];
    account.files = bytes[OWNER_FILE];
    account.stacks = bytes[OWNER_STACK];
    account.cairn = bytes[OWNER_CAIRN];
    areas_free(&areas);
    close(pagemap);
    return account;
}
